"""What a good engineer would write in place of the daemon: no storage and no checks.

`benchmarks.daemon` runs it as `python -m benchmarks.bare_script LIBRARY.npz PULL_ENDPOINT PUB_ENDPOINT`.
"""

import json
import sys

import numpy as np
import zmq
from chemotools.derivative import SavitzkyGolay
from chemotools.scatter import StandardNormalVariate
from sklearn.pipeline import make_pipeline

from benchmarks.peers import TunedIkpls

WINDOW, COMPONENTS, PHI = 11, 15, 0.5


def main(library, source, output):
    training = np.load(library)
    steps = make_pipeline(StandardNormalVariate(), SavitzkyGolay(window_length=WINDOW, polyorder=2, deriv=1))
    model = TunedIkpls(steps.fit_transform(training["spectra"]), training["references"], COMPONENTS, PHI)
    context = zmq.Context()
    pull, publish = context.socket(zmq.PULL), context.socket(zmq.PUB)
    pull.bind(source)
    publish.bind(output)
    while True:
        message = json.loads(pull.recv())
        value = model.predict(steps.transform(np.array([message["values"]]))[0])
        publish.send_multipart(
            [b"result/line/", json.dumps({"id": message.get("id"), "value": value}).encode()]
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
