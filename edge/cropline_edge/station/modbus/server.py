"""Serves the registers through pymodbus, whose own stores can't tell one client from another."""

import asyncio
import logging
import os
import socket
from typing import Any

from pymodbus.constants import ExcCodes
from pymodbus.pdu import ModbusPdu
from pymodbus.server import ModbusTcpServer
from pymodbus.server.requesthandler import ServerRequestHandler
from pymodbus.simulator import SimData, SimDevice

from cropline_edge.station.modbus.bank import Bank
from cropline_edge.station.modbus.process import Setup
from cropline_hardware.child import Link

READS, WRITES = (3, 4), (6, 16)
MAX_CONNECTIONS, CONNECTIONS_PER_ADDRESS = 100, 8
SILENT_S = 120.0
# Some hundred requests at once. A PLC sends one and waits.
MAX_BURST_BYTES = 4096
LISTEN_AGAIN_S = 2.0


class _Server(ModbusTcpServer):
    def __init__(self, setup: Setup, bank: Bank) -> None:
        unused = SimDevice(0, [SimData(0)])
        super().__init__(
            unused,
            address=(setup.host, setup.port),
            max_silence=SILENT_S,
            max_connections=MAX_CONNECTIONS,
        )
        self.setup, self.bank = setup, bank

    def callback_new_connection(self) -> ServerRequestHandler:
        return _Connection(self, None, None, None)


class _Connection(ServerRequestHandler):
    server: _Server
    transport: asyncio.Transport
    peer = ""

    def callback_connected(self) -> None:
        super().callback_connected()
        self.peer = self.transport.get_extra_info("peername", [""])[0].partition("%")[0]
        # A PLC that lost power leaves its connections open. The newest is the live one.
        connections = self.server.active_connections.values()
        its_own = [c for c in connections if isinstance(c, _Connection) and c.peer == self.peer]
        for oldest in its_own[:-CONNECTIONS_PER_ADDRESS]:
            oldest.close()

    def data_received(self, data: bytes) -> None:
        if len(data) > MAX_BURST_BYTES:
            self.transport.abort()
        else:
            super().data_received(data)

    def pause_writing(self) -> None:
        """The client does not read its answers."""
        self.transport.abort()

    async def handle_request(self, pdu: ModbusPdu, addr: tuple[Any, ...] | None = None) -> None:
        bank, may_write = self.server.bank, self.peer in self.server.setup.write_from
        if pdu.function_code in READS or (pdu.function_code in WRITES and may_write):
            response = await pdu.build_response(bank.read, bank.write)
        else:
            response = pdu.respondExp(ExcCodes.ILLEGAL_FUNCTION)
        response.transaction_id, response.dev_id = pdu.transaction_id, pdu.dev_id
        if self.transport and not self.transport.is_closing():  # Or asyncio logs each answer.
            self.server_send(response, addr)


async def serve(link: Link, setup: Setup) -> None:
    """Run until the station hangs up. It is told each problem, and None when all is well."""
    logging.getLogger("pymodbus").setLevel(logging.CRITICAL)  # Or any client could fill the log.
    bank = Bank(setup.data_dir)
    listening = asyncio.create_task(_listen(link, setup, bank))
    while not link.closed:
        for status in await asyncio.to_thread(link.receive, 1.0):
            bank.update(status)
    listening.cancel()
    await asyncio.wait([listening])


async def _listen(link: Link, setup: Setup, bank: Bank) -> None:
    """The address may appear later: a station can start before its network does."""
    while not await (server := _Server(setup, bank)).listen():
        link.send(f"Modbus can't listen on {setup.host}, port {setup.port}: {_why_not(setup)}")
        await asyncio.sleep(LISTEN_AGAIN_S)
    link.send(None)
    try:
        await server.serving
    finally:
        server.close()  # Or requests go on coming while the loop is taken down.


def _why_not(setup: Setup) -> str:
    """pymodbus only logs the cause."""
    family = socket.AF_INET6 if ":" in setup.host else socket.AF_INET
    try:
        socket.create_server((setup.host, setup.port), family=family).close()
    except OSError as error:
        return f"{os.strerror(error.errno or 0)}. Check modbus.host and modbus.port."
    return "it will try again."
