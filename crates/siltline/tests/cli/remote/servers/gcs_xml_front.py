"""Answers reads of Google Cloud Storage's XML API from an emulator of its JSON API.

Arguments: the port to listen on, and the emulator's. Listings come two objects to a page.
"""

import base64
import json
import sys
from datetime import datetime
from email.utils import format_datetime
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit
from xml.sax.saxutils import escape

PAGE = 2


def ask(path: str, headers: dict[str, str]) -> tuple[int, bytes, str | None]:
    connection = HTTPConnection("127.0.0.1", int(sys.argv[2]))
    connection.request("GET", path, headers=headers)
    response = connection.getresponse()
    return response.status, response.read(), response.getheader("Content-Range")


def etag(item: dict[str, str]) -> str:
    return f'"{base64.b64decode(item["md5Hash"]).hex()}"'


class Front(BaseHTTPRequestHandler):
    def answer(self, status: int, body: bytes = b"", headers: dict[str, str] | None = None) -> None:
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_HEAD(self) -> None:
        self.do_GET()

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        bucket, _, name = unquote(url.path[1:]).partition("/")
        if self.headers["Authorization"] != "Bearer dummy-token":
            self.answer(401)
        elif name:
            self.download(f"/storage/v1/b/{bucket}/o/{quote(name, safe='')}")
        else:
            self.list(bucket, dict(parse_qsl(url.query)))

    def download(self, path: str) -> None:
        status, body, _ = ask(path, {})
        if status != 200:
            return self.answer(status)
        item = json.loads(body)
        if self.headers.get("If-Match", etag(item)) != etag(item):
            return self.answer(412)
        status, body, part = ask(f"/download{path}", {"Range": self.headers.get("Range", "")})
        modified = format_datetime(datetime.fromisoformat(item["updated"]), usegmt=True)
        headers = {"ETag": etag(item), "Last-Modified": modified}
        return self.answer(status, body, headers | ({"Content-Range": part} if part else {}))

    def list(self, bucket: str, query: dict[str, str]) -> None:
        _, body, _ = ask(f"/storage/v1/b/{bucket}/o?{urlencode(query)}", {})
        listing = json.loads(body)
        entries = [f"<CommonPrefixes><Prefix>{escape(name)}</Prefix></CommonPrefixes>" for name in listing["prefixes"]]
        entries += (
            f"<Contents><Key>{escape(item['name'])}</Key><Size>{item['size']}</Size>"
            f"<LastModified>{item['updated']}</LastModified><ETag>{etag(item)}</ETag></Contents>"
            for item in listing["items"]
        )
        start = int(query.get("continuation-token", 0))
        xml = "".join(sorted(entries)[start : start + PAGE])
        if start + PAGE < len(entries):
            xml += f"<NextContinuationToken>{start + PAGE}</NextContinuationToken>"
        self.answer(200, f"<ListBucketResult>{xml}</ListBucketResult>".encode())


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Front).serve_forever()
