"""hushcount demo"""

from argparse import ArgumentParser, Namespace

from edge_daemon.cli.arguments import number_between


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--hub", action="store_true", help="open the hub's page on a simulated building (hub)"
    )
    parser.add_argument(
        "--port", type=number_between(0, 65535, int), default=0, help="default: any that is free"
    )
    parser.add_argument("--no-browser", action="store_true", help="only print the page's address")


def main(arguments: Namespace) -> int:
    if arguments.hub:
        from edge_daemon.hub.demo import run_demo

        run_demo(arguments.port, open_browser=not arguments.no_browser)
    else:
        from edge_daemon.demo.show import show

        show()
    return 0
