"""Time a crawl of 2,000 pages over HTTP beside one of 200: `python -m benchmarks.crawl`.

The site is a generated shop on loopback. Its products are found by a sitemap and by links, and each
has a menu, a style sheet, a footer, related products and a link that fills the cart.
"""

import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import click

MAX_GROWTH = 11
WORDS = ("oak", "linen", "copper", "hand", "made", "small", "batch", "wool", "woven", "fired")
STYLES = "".join(f".c{n} > p {{ margin: {n}px }}" for n in range(500)) + ".off { display: none }"
FOOTER = "<footer><p>Phone: 020 7946 0101</p><p>Open Mon–Fri 9:00–17:00</p></footer>"


@dataclass(frozen=True)
class Cost:
    seconds: float
    processor_seconds: float
    megabytes: float


def address(number: int) -> str:
    """Return a page's path, in letters, since numbered paths count as one series."""
    return "/" + "".join("abcdefghij"[int(digit)] for digit in str(number)) * (number > 0)


def product(number: int, pages: int) -> str:
    chance = random.Random(number)

    def links(numbers):
        return "".join(f'<li><a href="{address(n)}">Product {n}</a></li>' for n in numbers)

    text = "".join(f"<p>{' '.join(chance.choices(WORDS, k=60))}.</p>" for _ in range(8))
    return (
        f'<html lang="en"><title>Product {number}</title><link rel="stylesheet" href="/shop.css">'
        f"<nav><ul>{links(range(30))}</ul></nav><main><h1>Product {number}</h1>"
        f'<p>${number + 5}.00</p><p class="off">Gone</p><a href="/?add-to-cart={number}">Buy</a>'
        f"{text}<h2>Related</h2><ul>{links(chance.sample(range(pages), 8))}</ul></main>{FOOTER}"
    )


def serve(pages: int) -> ThreadingHTTPServer:
    files = {address(number): ("text/html", product(number, pages)) for number in range(pages)}
    sitemap = "".join(f"<url><loc>{path}</loc></url>" for path in files)
    files["/sitemap.xml"] = "application/xml", f"<urlset>{sitemap}</urlset>"
    files["/shop.css"] = "text/css", STYLES

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self):
            kind, text = files.get(self.path, ("text/plain", ""))
            status = 404 if not text else 304 if self.headers["If-None-Match"] else 200
            body = text.encode() * (status == 200)
            self.send_response(status)
            self.send_header("Content-Type", f"{kind}; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", '"1"')
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def cost_of(home: str, *arguments: str) -> Cost:
    command = [Path(sys.executable).with_name("cli-site"), *arguments]
    environment = os.environ | {"CLI_CHAT_HOME": home, "NO_PROXY": "127.0.0.1"}
    start = time.perf_counter()
    process = subprocess.Popen(
        command, env=environment, cwd=home, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException(f"cli-site {' '.join(arguments)} failed.")
    seconds = time.perf_counter() - start
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1_000)


def measure(pages: int) -> dict[str, Cost]:
    with serve(pages) as server, tempfile.TemporaryDirectory() as home:
        url, limit = f"http://127.0.0.1:{server.server_port}", str(2 * pages)
        costs = {
            "add": cost_of(home, "add", url, "--name", "shop", "--no-index", "--max-pages", limit),
            "sync": cost_of(home, "sync", "shop", "--no-index"),
            "check": cost_of(home, "check", "shop"),
        }
        server.shutdown()
        saved = len(list(Path(home).glob("sites/shop/pages/*.md"))) - 1  # less the page of facts
    if saved != pages:
        raise click.ClickException(f"{saved:,} of {pages:,} pages were saved.")
    return costs


@click.command()
@click.option("--pages", default=200, type=click.IntRange(30, 2_500), help="The smaller site's.")
def main(pages: int) -> None:
    """Exit with 1 if ten times the pages take more than eleven times as long to add."""
    small, large = measure(pages), measure(10 * pages)
    print(
        f"{'':8}{f'{pages:,} pages':>26}{f'{10 * pages:,} pages':>26}{'time':>8}{'processor':>11}"
    )
    for name in small:
        both = small[name], large[name]
        cells = (
            f"{c.seconds:.1f} s ({c.processor_seconds:.1f}), {c.megabytes:.0f} MB" for c in both
        )
        growth = both[1].seconds / both[0].seconds
        processor = both[1].processor_seconds / both[0].processor_seconds
        print(f"{name:8}{''.join(f'{cell:>26}' for cell in cells)}{growth:7.1f}×{processor:10.1f}×")
    if large["add"].seconds > MAX_GROWTH * small["add"].seconds:
        raise click.ClickException(f"The larger crawl took over {MAX_GROWTH} times as long.")


if __name__ == "__main__":
    main()
