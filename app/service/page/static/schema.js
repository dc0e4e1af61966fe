// A JSON Schema in a few words, such as "number, 0 to 1, default 0.5".

import { element } from "./dom.js";

/** Text, and links to the schemas that it names. */
export function describe(schema) {
  const parts = kindOf(schema);
  if (schema.default != null) parts.push(`; default ${[schema.default].flat().join(",")}`);
  return parts;
}

function kindOf(schema) {
  if (schema.$ref) {
    const name = schema.$ref.split("/").at(-1);
    return [element("a", { href: `#${name}` }, name)];
  }
  if (schema.anyOf) {
    const kinds = schema.anyOf.filter(({ type }) => type !== "null").map(kindOf);
    return kinds.flatMap((kind, index) => (index ? [" or ", ...kind] : kind));
  }
  if (schema.enum) return [schema.enum.join(" | ")];
  if (schema.const) return [schema.const];
  if (schema.items) return ["list of ", ...kindOf(schema.items)];
  if (schema.additionalProperties?.type) return ["map to ", ...kindOf(schema.additionalProperties)];
  if (schema.format === "binary") return ["file"];
  if ("maximum" in schema) return [`${schema.type}, ${schema.minimum} to ${schema.maximum}`];
  if ("minimum" in schema) return [`${schema.type}, from ${schema.minimum}`];
  return [schema.type];
}
