"""Settings that OpenCV, FFmpeg and OpenBLAS take only from the environment."""

import os


def configure_c_libraries() -> None:
    """Silence their logs and keep them to one thread.

    Call it before they are imported. Child processes inherit the settings.
    """
    os.environ["OPENCV_LOG_LEVEL"] = "SILENT"  # we report bad input ourselves
    os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"  # FFmpeg's messages quote URLs, with passwords
    # OpenCV reports a failure after this many packets of sound in a row. Its default, 4096, is a
    # minute and a half, so a pause in the video, or sound that outlasts it, would pass for damage.
    os.environ["OPENCV_FFMPEG_READ_ATTEMPTS"] = "1000000"
    # The first is OpenCV's own default, which this replaces. Without the second, it skips the part
    # of a joined MPEG-TS recording whose tracks have other numbers.
    options = "rtsp_flags;prefer_tcp|merge_pmt_versions;1"
    os.environ.setdefault("OPENCV_FFMPEG_CAPTURE_OPTIONS", options)
    os.environ["no_proxy"] = "*"  # FFmpeg would send passwords through `http_proxy`
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # we run a process for each core instead
