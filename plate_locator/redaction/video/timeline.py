"""Keeps a file's times rising, and its tracks in step, where recordings were joined end to end."""

from dataclasses import dataclass
from typing import Any

_RESET_SECONDS = 0.25  # a smaller backward step is treated as one packet's wrong timestamp


@dataclass
class _Track:
    start: float
    """The last packet's start in seconds; `end` is its end."""
    end: float
    shift: float = 0


class Timeline:
    def __init__(self) -> None:
        self._tracks: dict[int, _Track] = {}
        self._shift = 0.0  # set by the track that first reached the latest join

    def repair_timestamps(self, packet: Any) -> None:
        """Moves a PyAV packet's times. Packets are given in the file's order."""
        if packet.dts is None:
            return
        tick = float(packet.time_base)
        stamped, length = packet.dts * tick, (packet.duration or 1) * tick
        if track := self._tracks.get(packet.stream.index):
            if stamped + track.shift < track.start - _RESET_SECONDS:
                if stamped + self._shift < track.start - _RESET_SECONDS:
                    self._shift = max(each.end for each in self._tracks.values()) - stamped
                track.shift = self._shift
            start = stamped + track.shift
            # Muxers reject overlapping audio. Video frames are reordered after decoding.
            if packet.stream.type == "audio" and start <= track.start:
                start = track.end
            track.start, track.end = start, start + length
            ticks = round((start - stamped) / tick)
            packet.dts += ticks
            packet.pts = None if packet.pts is None else packet.pts + ticks
        else:
            self._tracks[packet.stream.index] = _Track(stamped, stamped + length)
