import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support import SMALL, host, train

KEY = "sk-not-a-real-key-123"
REPLY = "<think>Step: 9</think>Sure.\n\n**Step:** 2\n\n**Type:** Conceptual\n\n**Hint:** Think again."


@pytest.fixture
def endpoint(monkeypatch):
    """Answers with each status of `script` in turn, and then with 200. None is a reply too late."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.seen.append(
                (self.headers, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            )
            status = server.script.pop(0) if server.script else 200
            if status is None:
                time.sleep(1)
                return
            choice = {
                "index": 0,
                "finish_reason": "stop",
                "message": {"role": "assistant", "content": server.reply},
            }
            body = (
                {"choices": [choice]}
                if status == 200
                else {"error": {"message": f"No: {self.headers['Authorization']}"}}
            )
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After", "0.01")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    monkeypatch.setenv("FINSD_WRITER_KEY", KEY)
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(name, "meant-for-openai")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.script, server.reply = [], [], REPLY
        url = f"writer.url=http://127.0.0.1:{server.server_port}/v1"
        server.settings = (
            *SMALL,
            "epochs=1",
            "hint.source=writer",
            "writer.model=large",
            url,
            "writer.concurrency=1",
        )
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def assert_key_is_nowhere(finsd):
    assert not [
        path for path in finsd.root.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()
    ]


def test_an_endpoint_locates_and_hints_through_rate_limits_errors_and_time_outs(finsd, endpoint):
    endpoint.script = [429, 503, None]
    assert train(finsd.root, "r", *endpoint.settings, "writer.timeout=0.5").state == "done"
    diagnoses = finsd.rows(
        "SELECT diagnoses.step, error_type, windows.hint FROM diagnoses JOIN windows USING (attempt_id)"
    )
    assert (
        diagnoses
        == [{"step": 2, "error_type": "conceptual", "hint": "Think again."}] * (len(endpoint.seen) - 3)
        != []
    )
    headers, body = endpoint.seen[0]
    assert (headers["Authorization"], body["model"]) == (f"Bearer {KEY}", "large")
    assert "meant-for-openai" not in str(headers) and "Step 1:" in body["messages"][0]["content"]
    assert_key_is_nowhere(finsd)


def test_a_refused_key_fails_the_run_unlogged_and_replies_are_not_paid_for_twice(finsd, endpoint):
    endpoint.script = [200, 200, 401]
    assert "set $FINSD_WRITER_KEY, then resume" in train(finsd.root, "r", *endpoint.settings).cause
    assert_key_is_nowhere(finsd)
    assert host(finsd.root, "r")["r"].state == "done"
    assert len(endpoint.seen) == finsd.count("diagnoses") + 1


@pytest.mark.parametrize("reply", ["I cannot say.", "Step: 99\nType: conceptual\nHint: There.", None])
def test_a_reply_that_names_no_real_step_gets_no_gradient(finsd, endpoint, reply):
    endpoint.reply = reply
    train(finsd.root, "r", *endpoint.settings)
    assert {row["dropped"] for row in finsd.rows("SELECT dropped FROM diagnoses")} == {"unlocated"}
