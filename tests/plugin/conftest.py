import pytest
from click.testing import CliRunner

from streamgaze.cli import cli


@pytest.fixture(scope="session")
def install_plugin(tmp_path_factory):
    """Makes a plugins folder with the plugin in it."""

    def install():
        folder = tmp_path_factory.mktemp("capture") / "plug ïns"
        assert CliRunner().invoke(cli, ["plugin", "install", "--dir", str(folder)]).exit_code == 0
        return folder

    return install


@pytest.fixture
def folder(install_plugin):
    return install_plugin()
