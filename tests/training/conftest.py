import pytest
import torch
from support import studies


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    return studies.planted(tmp_path_factory.mktemp("étude simulée"))


@pytest.fixture(autouse=True)
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)
