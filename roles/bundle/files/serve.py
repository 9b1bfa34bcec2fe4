"""Serves a folder's files to those who know their names, which hold a hash. It lists nothing.

Usage: serve.py FOLDER PORT [ADDRESS]
"""

import os
import re
import socket
import sys
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from urllib.parse import unquote

NAME = re.compile(r"/+((?:packages|indexes|images)/[a-z0-9][a-z0-9_.-]*)")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    timeout = 300
    folder: Path  # by name, since it may be deleted and filled again meanwhile

    def do_GET(self) -> None:
        if self.path == "/":
            greeting = b"Rackwright bundle\n"
            self.begin(len(greeting))
            self.wfile.write(greeting)
        elif (found := NAME.fullmatch(unquote(self.path))) and (self.folder / found[1]).is_file():
            with (self.folder / found[1]).open("rb") as file, suppress(ConnectionError):
                self.begin(os.fstat(file.fileno()).st_size)
                self.connection.sendfile(file)
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def begin(self, size_bytes: int) -> None:
        self.send_response_only(HTTPStatus.OK)  # with no line in the log
        self.send_header("Content-Length", str(size_bytes))
        self.end_headers()


def serve(folder: str, port: str, address: str = "") -> None:
    Handler.folder = Path(folder)
    both = not address and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both else socket.AF_INET
    with ThreadingTCPServer((address, int(port)), Handler, bind_and_activate=False) as server:
        server.socket.close()
        server.socket = socket.create_server(
            (address, int(port)), family=family, backlog=256, dualstack_ipv6=both
        )
        server.daemon_threads = True
        server.serve_forever()


if __name__ == "__main__":
    serve(*sys.argv[1:])
