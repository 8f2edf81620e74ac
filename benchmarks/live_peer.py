"""The script that a user might write instead: pyannote's count of 5 s in every 20, over MQTT.

usage: python benchmarks/live_peer.py BROKER_PORT MODEL
"""

import sys
import time

import numpy as np
import onnxruntime
import sounddevice
from paho.mqtt.client import CallbackAPIVersion, Client

RATE, WINDOW_S, INTERVAL_S = 16_000, 5, 20
# The model's classes: nobody, each of three speakers alone, then each pair.
CLASSES_OF_EACH_SPEAKER = ((1, 4, 5), (2, 4, 6), (3, 5, 6))
LEAST_SHARE = 0.1


def listen():
    """With the same blocks and buffer as ours."""
    stream = sounddevice.InputStream(
        samplerate=RATE, blocksize=2560, device="pulse", channels=1, latency=0.64
    )
    with stream:
        samples, _ = stream.read(WINDOW_S * RATE)
    return samples


def count(session, samples):
    (scores,) = session.run(None, {"input_values": samples.reshape(1, 1, -1)})[0]
    shares = np.bincount(scores.argmax(axis=1), minlength=scores.shape[1]) / len(scores)
    return sum(shares.take(classes).sum() >= LEAST_SHARE for classes in CLASSES_OF_EACH_SPEAKER)


def main(port, model):
    one_thread = onnxruntime.SessionOptions()
    one_thread.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, one_thread)
    broker = Client(CallbackAPIVersion.VERSION2)
    broker.connect("127.0.0.1", int(port))
    broker.loop_start()
    while True:
        next_window = time.monotonic() + INTERVAL_S
        broker.publish("hushcount/hq/peer/talkers", int(count(session, listen())))
        time.sleep(max(next_window - time.monotonic(), 0))


if __name__ == "__main__":
    main(*sys.argv[1:])
