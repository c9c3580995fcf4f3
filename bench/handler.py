#!/usr/bin/env python3
"""Time the start of `sluice serve`, and give it 16 conversions at once: handler.py DIR SLUICE

DIR holds the files from make_data.py. The lake is a folder beside them.
"""
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

from compare import FILES


class Handler:
    def __init__(self, sluice, lake):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        start = time.perf_counter()
        self.process = subprocess.Popen([sluice, "serve"], stdout=subprocess.DEVNULL,
                                        env={"FUNCTIONS_CUSTOMHANDLER_PORT": str(self.port), "SLUICE_LAKE": lake})
        while self.process.poll() is None:
            try:
                self.call("GET", "status")
                self.start_s = time.perf_counter() - start
                return
            except ConnectionRefusedError:
                time.sleep(0.001)
        sys.exit("sluice serve did not start")

    def call(self, method, operation, **fields):
        connection = HTTPConnection("127.0.0.1", self.port)
        connection.request(method, "/api/" + operation, json.dumps(fields) if fields else None)
        answer = json.load(connection.getresponse())
        if answer["status"] != "succeeded":
            self.stop()
            sys.exit(json.dumps(answer))

    def stop(self):
        """Returns the peak memory in MB."""
        self.process.terminate()
        return os.wait4(self.process.pid, 0)[2].ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def main():
    folder, sluice = Path(sys.argv[1]), sys.argv[2]
    with tempfile.TemporaryDirectory(dir=folder) as lake:
        starts = []
        for _ in range(21):
            handler = Handler(sluice, lake)
            starts.append(handler.start_s * 1000)
            handler.stop()
        print(f"first answer after {median(starts):.0f} ms, at worst {max(starts):.0f} ms")

        Path(lake, "raw").mkdir()
        for name in FILES:
            os.link(folder / f"{name}.csv", Path(lake, "raw", f"{name}.csv"))
        handler, start = Handler(sluice, lake), time.perf_counter()
        with ThreadPoolExecutor(16) as callers:
            calls = [callers.submit(handler.call, "POST", "convert", source=f"raw/{name}.csv", target=f"raw/{name}{i}.parquet")
                     for name in FILES for i in range(4)]
        for call in calls:
            call.result()
        print(f"{len(calls)} conversions at once: {time.perf_counter() - start:.1f} s, {handler.stop():.0f} MB")


if __name__ == "__main__":
    main()
