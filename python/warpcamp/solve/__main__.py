import gc
import json
import sys

from warpcamp.solve import answer, fork_server, operators, store


def main() -> None:
    store.install()
    operators.install()
    # A fork's collector would otherwise touch, and so copy, every page.
    gc.freeze()
    request, replies = fork_server.serve()
    with replies:
        reply = answer.run(json.loads(request))
        json.dump(reply, replies)
    sys.stdout.flush()
    sys.stderr.flush()
    fork_server.end(is_success=reply["failure"] is None)


main()
