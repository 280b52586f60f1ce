"""A real mosquitto on loopback, and a client that listens to it."""

import getpass
import json
import os
import shutil
import socket
import subprocess
import threading
from contextlib import contextmanager

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from cropline_cloud_sync.protocol import parse_broker
from waiting import wait_for


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Mosquitto:
    def __init__(self, folder):
        self.program = shutil.which("mosquitto", path=os.environ["PATH"] + ":/usr/sbin")
        if not self.program:
            pytest.skip("mosquitto is not installed")
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.folder, self.process = folder, None

    def start(self, *settings):
        lines = [f"user {getpass.getuser()}", f"listener {self.port} 127.0.0.1"]
        config = self.folder / "mosquitto.conf"
        config.write_text("\n".join([*lines, *(settings or ["allow_anonymous true"])]) + "\n")
        self.process = subprocess.Popen([self.program, "-c", config], stderr=subprocess.DEVNULL)
        wait_for(lambda: listens(self.port))
        return self.url

    def start_closed(self):
        """With the accounts and rules that `enrol --mosquitto` keeps in the folder."""
        return self.start(f"password_file {self.folder}/passwords", f"acl_file {self.folder}/acl")

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()


@contextmanager
def listening(url, topic="cropline/#"):
    """Yield a list that fills with the messages."""
    broker, messages, subscribed = parse_broker(url), [], threading.Event()
    client = Client(CallbackAPIVersion.VERSION2)
    client.username_pw_set(broker.username, broker.password)
    client.on_connect = lambda client, *_: client.subscribe(topic, qos=1)
    client.on_subscribe = lambda *_: subscribed.set()
    client.on_message = lambda _client, _data, message: messages.append(message)
    client.connect(broker.host, broker.port)
    client.loop_start()
    try:
        assert subscribed.wait(10)
        yield messages
    finally:
        client.disconnect()
        client.loop_stop()


def publish(url, topic, payload, retain=False):
    broker, client = parse_broker(url), Client(CallbackAPIVersion.VERSION2)
    client.username_pw_set(broker.username, broker.password)
    client.connect(broker.host, broker.port)
    message = client.publish(topic, payload, 1, retain)
    wait_for(lambda: client.loop(0.1) or message.is_published())
    assert message.is_published()
    client.disconnect()


def certify(folder, name, signer=None):
    command = ["openssl", "req", "-x509", "-newkey", "ed25519", "-noenc", "-subj", f"/CN={name}"]
    command += ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
    if signer:
        command += ["-CA", f"{signer}.pem", "-CAkey", f"{signer}.key"]
        command += ["-addext", "subjectAltName=IP:127.0.0.1"]
    else:
        command += ["-addext", "keyUsage=keyCertSign"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def items_in(messages):
    batches = [json.loads(m.payload) for m in list(messages) if m.topic.endswith("/items")]
    return [item for batch in batches for item in batch["items"]]
