"""Requests and replies at a level that an HTTP library hides."""

import email.policy
import http.client
import json
import socket
import struct
import zlib
from email.parser import BytesParser


def begin_post(server, body=b"", *, length=None, path="/v1/filled", headers=""):
    """Send a request, or only its start if `length` promises more, and return the socket."""
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=30)
    size = len(body) if length is None else length
    head = f"POST {path} HTTP/1.1\r\nHost: test\r\nContent-Length: {size}\r\n{headers}\r\n"
    connection.sendall(head.encode() + body)
    return connection


def read_reply(connection):
    """The status and the body, which is parsed if it is a problem."""
    with http.client.HTTPResponse(connection) as reply:
        reply.begin()
        return reply.status, reply.read() if reply.status == 200 else json.load(reply)


def detail_of(reply, status):
    assert reply.status_code == status, reply.text[:300]
    assert reply.headers["content-type"] == "application/problem+json"
    problem = reply.json()
    assert problem["status"] == status
    assert problem["request_id"] == reply.headers["x-request-id"]
    return problem["detail"]


def related(*files):
    """The arguments of a DICOMweb POST."""
    parts = (b"--B\r\nContent-Type: application/dicom\r\n\r\n" + file + b"\r\n" for file in files)
    return {
        "content": b"".join(parts) + b"--B--\r\n",
        "headers": {"Content-Type": 'Multipart/Related; type="application/dicom"; boundary="B"'},
    }


def parts_of(reply):
    head = f"Content-Type: {reply.headers['content-type']}\r\n\r\n".encode()
    message = BytesParser(policy=email.policy.HTTP).parsebytes(head + reply.content)
    assert not message.defects
    return {part["content-location"]: part.get_content() for part in message.iter_parts()}


def claiming(png, width, height):
    """`png` with a header that claims another size."""
    header = b"IHDR" + struct.pack(">II", width, height) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
