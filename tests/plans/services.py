"""What GitHub and GitLab document of comments and build artifacts, on loopback."""

import itertools
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

TOKEN = "s3cr3t-token"
US, STRANGER = 7, 8


class Service:
    def __init__(self):
        self.comments, self.requests, self.ids = [], [], itertools.count(1000)
        # Each is (method, answer, whether the request takes effect all the same), and is used once.
        self.faults = []
        # Further answers to GET, by path.
        self.pages = {}

    def add(self, body, author=US):
        self.comments.append({"id": next(self.ids), "body": body, self.AUTHOR: {"id": author, "type": "User"}})
        return self.comments[-1]

    def bodies(self):
        return [each["body"] for each in self.comments]

    def handle(self, method, target, headers, content):
        url = urlsplit(target)
        path, query = url.path.removeprefix(self.PREFIX), dict(parse_qsl(url.query))
        self.requests.append((method, path))
        if TOKEN not in (headers.get("Authorization", "").removeprefix("Bearer "), headers.get(self.TOKEN_HEADER)):
            return 401, {"message": "Bad credentials"}, {}
        fault = next((each for each in self.faults if each[0] == method and path != "/user"), None)
        if fault is None:
            return self.route(method, path, query, content)
        self.faults.remove(fault)
        if fault[2]:
            self.route(method, path, query, content)
        return fault[1]

    def route(self, method, path, query, content):
        if method == "GET" and path in self.pages:
            page = self.pages[path]
            return page(query) if callable(page) else (200, page, {})
        if (method, path) == ("GET", "/user"):
            return 200, {"id": US}, {}
        if method != "GET" and len(content["body"]) > self.LIMIT:
            return 422, {"message": "Validation Failed"}, {}
        if re.fullmatch(self.LIST, path) and method == "POST":
            return 201, self.add(content["body"]), {}
        if re.fullmatch(self.LIST, path) and method == "GET":
            size, page = min(int(query.get("per_page", 20)), 100), int(query.get("page", 1))
            more = self.next_page(path, size, page + 1) if len(self.comments) > size * page else {}
            return 200, self.comments[size * (page - 1) : size * page], more
        for comment in self.comments:
            if re.fullmatch(f"{self.ONE}/{comment['id']}", path) and method == self.EDIT:
                comment["body"] = content["body"]
                return 200, comment, {}
        return 404, {"message": "Not Found"}, {}


class GitHub(Service):
    PREFIX, AUTHOR, EDIT, LIMIT, TOKEN_HEADER = "", "user", "PATCH", 65536, "Authorization"
    LIST, ONE = "/repos/acme/shop/issues/12/comments", "/repos/acme/shop/issues/comments"

    def next_page(self, path, size, page):
        link = f"<{self.url}/repositories/1/issues/12/comments?per_page={size}&page=%d>"
        return {"Link": f'{link % 1}; rel="first", {link % page}; rel="next"'}

    def variables(self):
        return {
            "GITHUB_ACTIONS": "true",
            "GITHUB_API_URL": self.url,
            "GITHUB_REPOSITORY": "acme/shop",
            "GITHUB_REF": "refs/pull/12/merge",
            "GITHUB_TOKEN": TOKEN,
        }


class GitLab(Service):
    PREFIX, AUTHOR, EDIT, LIMIT, TOKEN_HEADER = "/api/v4", "author", "PUT", 1_000_000, "PRIVATE-TOKEN"
    LIST = ONE = "/projects/(5|acme%2Fshop)/merge_requests/12/notes"

    def next_page(self, path, size, page):
        return {"X-Next-Page": str(page)}

    def variables(self):
        return {
            "GITLAB_CI": "true",
            "CI_API_V4_URL": self.url + self.PREFIX,
            "CI_PROJECT_ID": "5",
            "CI_MERGE_REQUEST_IID": "12",
            "GITLAB_TOKEN": TOKEN,
        }


@contextmanager
def serving(service):
    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, body, headers = service.handle(self.command, self.path, self.headers, json.loads(sent or "{}"))
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            self.send_response(status)
            for name, value in (headers | {"Content-Length": str(len(body))}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = do_PUT = do_PATCH = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        service.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield service
        server.shutdown()
