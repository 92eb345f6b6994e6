import random

import pytest

from tests.gensim_proxy import import_gensim
from tests.peers import GENSIM_PYTHON, require_peer


@pytest.fixture(scope="session")
def sentences():
    """Sixty short texts that alternate between two topics, pets and money."""
    topics = ["cat dog purr bark fur paw leash kitten", "bank loan rate money debt bond profit price"]
    rng = random.Random(0)
    return [" ".join(rng.choices(topics[index % 2].split(), k=12)) for index in range(60)]


@pytest.fixture(scope="module")
def gensim():
    """A proxy of the real gensim package, which the code under test also imports."""
    with import_gensim(require_peer(GENSIM_PYTHON)) as module:
        yield module
