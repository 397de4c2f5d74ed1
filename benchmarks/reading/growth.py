"""What `cli-site add` costs as a site grows."""

import os
import re
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


def cost_of_adding(pages: list[bytes], copies: int) -> tuple[int, float, float]:
    """Add a site of so many copies of each page. Return pages saved, CPU seconds and peak MB."""
    count = len(pages) * copies
    # Without links of their own, so that the sitemap alone sets the site's size.
    pages = [
        re.sub(rb'href="(?!#|mailto:|tel:)', b'href="http://other.example/', each) for each in pages
    ]

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            number = int(self.path[1:]) if self.path[1:].isdecimal() else 0
            marked = b"<title>%d</title><p>Copy %d.</p></body>" % (number, number)
            body, kind = pages[number % len(pages)].replace(b"</body>", marked), "text/html"
            if self.path == "/robots.txt":
                body, kind = f"Sitemap: {url}/sitemap.txt".encode(), "text/plain"
            elif self.path == "/sitemap.txt":
                body, kind = "\n".join(f"{url}/{n}" for n in range(1, count)).encode(), "text/plain"
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server,
        tempfile.TemporaryDirectory() as home,
    ):
        url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        command = [Path(sys.executable).with_name("cli-site"), "add", url, "--name", "grown"]
        process = subprocess.Popen(
            [*command, "--no-index", "--max-pages", str(count)],
            env={**os.environ, "CLI_CHAT_HOME": home},
            cwd=home,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        _, status, usage = os.wait4(process.pid, 0)
        server.shutdown()
        if status:
            raise SystemExit(f"cli-site add failed on {count} pages.")
        saved = len(list(Path(home).glob("sites/grown/pages/**/*.md")))
    return saved, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1_000
