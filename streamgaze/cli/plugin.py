import json
from pathlib import Path
from typing import Any

import click

from streamgaze.cli.analysis import analysis_options
from streamgaze.cli.running import run

_folder_option = click.option(
    "--dir",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="Capture's plugins folder, its settings folder, or its source checkout.  "
    "[default: ~/pupil_capture_settings/plugins]",
)


@click.group("plugin")
def command() -> None:
    """Install or remove the Pupil Capture plugin."""


@command.command("install")
@_folder_option
def install_plugin(folder: Path | None) -> None:
    """Put the plugin where Pupil Capture finds it.

    It runs streamgaze from this environment, so install it again if that moves or is upgraded.
    """
    from streamgaze.live.capture.install import install, plugin_folder

    click.echo(f"Installed the plugin in {install(plugin_folder(folder))}.")
    click.echo("Restart Pupil Capture, and switch on Streamgaze in its Plugin Manager.")


@command.command("uninstall")
@_folder_option
def uninstall_plugin(folder: Path | None) -> None:
    """Remove the plugin from Pupil Capture."""
    from streamgaze.live.capture.install import plugin_folder, uninstall

    folder = plugin_folder(folder)
    removed = uninstall(folder)
    click.echo(f"{'Removed the plugin from' if removed else 'The plugin is not in'} {folder}.")


@command.command("worker", hidden=True)
@click.argument("source")
@analysis_options
@click.option("--lsl-name", help="Publish to LSL under this name.")
@click.option("--web", is_flag=True)
@click.option("--surface")
@click.option("--screen")
@click.option("--distance")
@click.option("--resume", type=json.loads, help="The baseline that an earlier worker reported.")
def worker(
    source: str,
    analysis: dict[str, Any],
    lsl_name: str | None,
    web: bool,
    resume: dict[str, Any] | None,
    **options: Any,
) -> None:
    """What the plugin runs."""
    from streamgaze.live.capture.worker import Link, Orders, monitor_for

    orders = Orders()
    from streamgaze.live.outputs.publish import LslPublisher
    from streamgaze.models.engine import use_one_thread
    from streamgaze.web.dashboard import Dashboard

    use_one_thread()
    signal = {name: options[name] for name in ("surface", "screen", "distance")}
    monitor = monitor_for(source, signal, resume, **analysis)
    dashboard = Dashboard(monitor) if web else None
    link = Link(monitor, orders, dashboard.url if dashboard else None, signal)
    for output in (link, dashboard, LslPublisher(monitor, lsl_name) if lsl_name else None):
        if output:
            monitor.add_output(output)
    run(monitor, until=link.attend)
