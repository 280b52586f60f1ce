"""`doctor`, `pins`, `pulse`, `turn`, `collect` and `outputs-off`."""

from pathlib import Path
from typing import Annotated

import typer

from cropline_edge.cli.output import JsonFlag, print_json
from cropline_edge.cli.station_commands import ConfigFile, EnableFlag
from cropline_hardware.errors import DeviceError

app = typer.Typer()


@app.command()
def doctor(
    path: ConfigFile,
    write: Annotated[bool, typer.Option(help="Write the measured view_ms into the config.")] = True,
    as_json: JsonFlag = False,
) -> None:
    """Try the cameras, pins, model, board and broker. Exit status 1 means that one failed."""
    from cropline_edge.commission.doctor import findings

    found = []
    for finding in findings(path, write):
        found.append(finding)
        if not as_json:
            print(f"{finding.status:8} {finding.subject}: {finding.text}", flush=True)
    ok = all(finding.status != "failed" for finding in found)
    if as_json:
        print_json({"ok": ok, "findings": [finding._asdict() for finding in found]})
    raise typer.Exit(0 if ok else 1)


@app.command()
def pins(
    path: ConfigFile,
    seconds: Annotated[
        float, typer.Option(min=0.1, max=86_400, help="Stop after this long.")
    ] = 600,
    as_json: JsonFlag = False,
) -> None:
    """Show each input, and every change of one. The outputs are held off."""
    from cropline_edge.commission.pins import watch_inputs
    from cropline_edge.config.load import load_draft

    for name, value in watch_inputs(load_draft(path), seconds):
        if as_json:
            print_json({"input": name, "value": value})
        else:
            print(f"{name}: {value}", flush=True)


@app.command()
def pulse(
    path: ConfigFile,
    pin: Annotated[int, typer.Argument(help="That of an ejector, the lights or line OK.")],
    ms: Annotated[float, typer.Option(min=10, max=10_000, help="How long it is on.")] = 200,
) -> None:
    """Switch one output on for a moment. Stand clear of it."""
    from cropline_edge.commission.pins import names_by_pin, pulse_output
    from cropline_edge.config.load import load_draft

    config = load_draft(path)
    pulse_output(config, pin, ms)
    print(f"{names_by_pin(config)[pin]} was on for {ms:g} ms.")


@app.command()
def turn(
    path: ConfigFile,
    degrees: Annotated[
        float | None, typer.Argument(min=0.1, max=36_000, help="Default: go home.")
    ] = None,
) -> None:
    """Turn the stand. Stand clear of it."""
    from cropline_edge.commission.pins import turn_motor
    from cropline_edge.config.load import load_draft
    from cropline_edge.core.stand import MESSAGE_BY_FAULT

    result = turn_motor(load_draft(path), degrees)
    if result != "ok":
        raise DeviceError(MESSAGE_BY_FAULT[result])
    print(f"The stand turned by {degrees:g} degrees." if degrees else "The stand is at home.")


@app.command()
def collect(
    path: ConfigFile,
    label: Annotated[str, typer.Option("--class", help="What every item of this run is.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DATA", help="The data folder.")
    ],
    items: Annotated[int | None, typer.Option(min=1, help="Default: until Ctrl-C.")] = None,
    enable: EnableFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Save each item's views for training. It needs no model, and fires nothing."""
    from cropline_edge.commission.collect import collect, usual_blur
    from cropline_edge.commission.config_file import write_values
    from cropline_edge.config.load import load_config

    config = load_config(path, shadow=True)
    collector = collect(config, output, label, items, enable)
    blur = usual_blur(config, collector)
    written = write_values(path, blur) if blur else {}
    if as_json:
        print_json({"items": collector.saved, "skipped": collector.skipped, "written": written})
    else:
        print(
            f"Saved {collector.saved} items in {output / label}, and skipped {collector.skipped}."
        )


@app.command("outputs-off")
def outputs_off(path: ConfigFile) -> None:
    """Switch off every output, whatever a killed station left on."""
    from cropline_edge.commission.pins import switch_off
    from cropline_edge.config.load import load_draft

    switch_off(load_draft(path))
