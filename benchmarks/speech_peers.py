"""Other speech detectors, each as a function from a recording to a mark for every 10 ms."""

from functools import cache
from importlib.metadata import distribution

import numpy as np
import onnxruntime
import webrtcvad
from rVADfast import rVADfast
from speech_sets import Recording


def webrtc(recording: Recording) -> np.ndarray:
    detector, size = webrtcvad.Vad(3), 3 * recording.rate // 100
    pcm = (np.clip(recording.samples, -1, 1) * 32767).astype(np.int16)
    frames = pcm[: len(pcm) // size * size].reshape(-1, size)
    return np.repeat([detector.is_speech(f.tobytes(), recording.rate) for f in frames], 3)


def rvad(recording: Recording) -> np.ndarray:
    return np.asarray(rVADfast()(recording.samples, recording.rate)[0], bool)


@cache
def _silero_model() -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.inter_op_num_threads = options.intra_op_num_threads = 1
    path = distribution("silero-vad").locate_file("silero_vad/data/silero_vad.onnx")
    return onnxruntime.InferenceSession(str(path), options, ["CPUExecutionProvider"])


def silero(recording: Recording) -> np.ndarray:
    """The model takes 32 ms at a time, after 4 ms of context, and carries a state."""
    size, rate = 32 * recording.rate // 1000, np.array(recording.rate)
    samples = np.pad(recording.samples.astype(np.float32), (size // 8, size))
    state, chances = np.zeros((2, 1, 128), np.float32), []
    for start in range(0, len(recording.samples), size):
        piece = samples[None, start : start + size + size // 8]
        chance, state = _silero_model().run(None, {"input": piece, "state": state, "sr": rate})
        chances.append(chance.item())
    return np.array(chances)[((np.arange(len(recording.truth)) + 0.5) / 3.2).astype(int)] > 0.5


PEERS = {"webrtcvad, mode 3": webrtc, "rVADfast": rvad, "Silero (pretrained)": silero}
