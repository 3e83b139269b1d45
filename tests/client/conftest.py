import pytest

from moorage.client import Client


@pytest.fixture
async def client(kafka, pool):
    async with Client(kafka, pool=pool) as client:
        yield client
