// Lays out /openapi.json for reading.

import { byId, element, withCode } from "./dom.js";
import { describe } from "./schema.js";

const main = byId("reference");

try {
  const response = await fetch("openapi.json");
  if (!response.ok) throw new Error(`status ${response.status}`);
  show(await response.json());
} catch (error) {
  main.append(element("p", { role: "alert" }, `The reference did not load (${error.message}).`));
}

function show({ info, paths, components }) {
  const routes = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, route]) => ({ ...route, path, method })),
  );
  const schemas = Object.entries(components.schemas);
  byId("version").textContent = `Version ${info.version}`;
  main.append(
    ...paragraphs(info.description),
    ...alike(routes).map(routeSection),
    ...schemas.map(schemaSection),
  );

  const link = (id, text) => element("a", { href: `#${id}` }, text);
  byId("contents").append(
    element("h2", {}, "Routes"),
    ...routes.map(({ operationId, path }) => link(operationId, path)),
    element("h2", {}, "Schemas"),
    ...schemas.map(([name]) => link(name, name)),
  );
  // The browser looked for the anchor before it existed.
  byId(location.hash.slice(1))?.scrollIntoView();
}

/** Routes that take and give the same are described once. */
function alike(routes) {
  const groups = new Map();
  for (const route of routes) {
    const { path, operationId, summary, ...contract } = route;
    const signature = JSON.stringify(contract);
    groups.set(signature, [...(groups.get(signature) ?? []), route]);
  }
  return [...groups.values()];
}

function routeSection(routes) {
  const [{ description, security, parameters = [], requestBody, responses }] = routes;
  const replies = Object.entries(responses);
  // An empty requirement means that the key may be left out.
  const needsKey = Boolean(security?.every((schemes) => Object.keys(schemes).length));
  return element(
    "section",
    {},
    ...routes.map(heading),
    ...paragraphs(description),
    ...paragraphs(needsKey ? "Needs the header `Authorization: Bearer <key>`." : ""),
    element("pre", {}, element("code", {}, example(routes[0], { needsKey }))),
    ...table("Query parameters", parameters.map(({ name, schema }) => field([name, schema]))),
    ...table("Body", Object.entries(requestBody?.content ?? {}).flatMap(bodyRows(requestBody))),
    ...table("Replies", replies.map(replyRow)),
    ...table("Reply headers", replies.flatMap(headerRows)),
  );
}

function heading({ operationId, method, path, summary }) {
  const badge = element("span", { className: "method" }, method.toUpperCase());
  return element(
    "div",
    { id: operationId, className: "route" },
    element("h2", {}, badge, " ", path),
    element("span", {}, ...withCode(summary)),
  );
}

function example({ path, operationId, requestBody, responses }, { needsKey }) {
  const here = (to) => new URL(`.${to}`, location).href;
  const curl = needsKey ? 'curl -fsS -H "Authorization: Bearer $DEGLARE_KEY"' : "curl -fsS";
  if (!requestBody) return `${curl} ${here(path)}`;
  const [, suffix] = Object.keys(responses[200].content)[0].split("/");
  const send = `${curl} --data-binary @sample.png ${here(path)} -o ${operationId}.${suffix}`;
  return `curl -fsSO ${here("/sample.png")}\n${send}`;
}

function bodyRows(body) {
  return ([type, { schema }]) => {
    if (!schema.properties) return [[type, describe(schema), schema.description ?? body.description]];
    return Object.entries(schema.properties).map(([name, { description }]) => {
      const need = schema.required.includes(name) ? "field" : "optional field";
      return [type, withCode(`${need} \`${name}\``), description];
    });
  };
}

function replyRow([status, { content = {}, description }]) {
  const kinds = Object.entries(content).map(([type, { schema }]) =>
    element("div", {}, ...(schema?.$ref ? describe(schema) : [type])),
  );
  return [status, kinds, description];
}

function headerRows([status, { headers = {} }]) {
  return Object.entries(headers).map(([name, header]) => [name, [`with ${status}`], header.description]);
}

function schemaSection([name, { description, properties }]) {
  return element(
    "section",
    {},
    element("h2", { id: name }, name),
    ...paragraphs(description),
    ...table("Fields", Object.entries(properties).map(field)),
  );
}

function field([name, schema]) {
  return [name, describe(schema), schema.description];
}

function table(title, rows) {
  const row = ([name, kind, meaning = ""]) =>
    element(
      "tr",
      {},
      element("th", { scope: "row" }, name),
      element("td", {}, ...kind),
      element("td", {}, ...withCode(meaning)),
    );
  return rows.length ? [element("h3", {}, title), element("table", {}, ...rows.map(row))] : [];
}

function paragraphs(text = "") {
  return text.split("\n\n").filter(Boolean).map((each) => element("p", {}, ...withCode(each)));
}
