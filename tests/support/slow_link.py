"""A TCP relay that delays what passes through it, for kernels without netem."""

import asyncio
import sys


async def carry(reader, writer, seconds):
    def send(data):
        writer.write(data) if data else writer.close()

    while True:
        data = await reader.read(1 << 20)
        asyncio.get_running_loop().call_later(seconds, send, data)
        if not data:
            return


async def relay(address, seconds):
    host, port = address.rsplit(":", 1)

    async def connect(reader, writer):
        far_reader, far_writer = await asyncio.open_connection(host, port)
        await asyncio.gather(carry(reader, far_writer, seconds), carry(far_reader, writer, seconds))

    server = await asyncio.start_server(connect, host, 0)
    print(f"{host}:{server.sockets[0].getsockname()[1]}", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(relay(sys.argv[1], float(sys.argv[2])))
