"""`triage serve`."""

from typing import Annotated

import typer

from triage.cli import options as o

app = typer.Typer()


@app.command()
def serve(
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535, metavar="PORT")] = 8000,
    inventory: o.Inventory = None,
) -> None:
    """Start the HTTP service and its console."""
    from triage.api.server import create_server
    from triage.app.operations import App
    from triage.app.settings import load_settings
    from triage.cli.listener import listen, run_server
    from triage.cli.screen import Screen

    settings, screen = load_settings(), Screen(stderr=True)
    listener, url = listen(host, port)
    given: dict[str, object] = {"inventory": inventory} if inventory else {}
    if "public_url" not in settings.model_fields_set:
        given["public_url"] = url
    server = create_server(lambda: App(settings.model_copy(update=given)))
    service = server.state.backend.service  # a faulty setting or inventory is reported here, and plainly
    screen.say("The console is at ", (url, "bold"), f", and the API's docs at {url}/docs.")
    if settings.database_url:
        screen.say("With PostgreSQL, sessions run only while a ", ("triage worker", "bold"), " does.")
    if not service.tokens.holders():
        screen.say("To sign in, make a token: ", ("triage token create NAME --role approver", "bold"))
    if not listener.getsockname()[0].startswith(("127.", "::1")):
        screen.say(("Warning: ", "bold yellow"), "tokens travel in clear over HTTP. Put a TLS proxy in front.")
    run_server(server, listener)
