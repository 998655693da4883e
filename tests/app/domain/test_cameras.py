import pytest
from pydantic import ValidationError

from app.domain.camera_urls import mask_secrets, restore_secrets
from app.domain.cameras import Camera
from plate_locator import OptionError


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("rtsp://camera:554/a?channel=1", "rtsp://camera:554/a?channel=1"),
        ("rtsp://user:hunter2@camera/a", "rtsp://user:***@camera/a"),
        ("RTSP://a@b:hun@ter:2@[::1]:554/a", "RTSP://a@b:***@[::1]:554/a"),
        ("rtsp://user:[hunter2@camera/a", "rtsp://user:***@camera/a"),
        ("rtsp://u[1]:hunter2]＃@[::1]/a", "rtsp://u[1]:***@[::1]/a"),
        ("https://hunter2@camera/a", "https://***@camera/a"),
        ("http://camera/a?user=u&Password=hunter2&c=0", "http://camera/a?user=u&Password=***&c=0"),
        ("http://u:one@camera/?pwd=two&token=3", "http://u:***@camera/?pwd=***&token=***"),
        ("rtsp://camera/user=u_password=hunter2_channel=1", "rtsp://camera/user=u_password=***"),
    ],
)
def test_a_secret_is_masked_and_the_mask_keeps_it(url, shown):
    assert Camera(url=url).to_public().url == shown
    assert restore_secrets(shown, url) == url
    assert "hunter2" not in repr(Camera(url=url))


def test_a_masked_password_is_restored_only_for_the_same_origin():
    stored = "rtsp://user:hunter2@camera/a"
    assert restore_secrets("rtsp://user:***@camera/b", stored) == "rtsp://user:hunter2@camera/b"
    assert restore_secrets("rtsp://user:new@other/a", stored) == "rtsp://user:new@other/a"
    assert (
        mask_secrets(restore_secrets("rtsp://user:***@camera/***", stored))
        == "rtsp://user:***@camera/***"
    )
    for url in (
        "rtsp://user:***@other/a",
        "rtsp://user:***@camera:81/a",
        "http://user:***@camera/a",
        "rtsp://camera/a?pwd=***",
    ):
        with pytest.raises(OptionError, match="type it again"):
            restore_secrets(url, stored)
    with pytest.raises(OptionError):
        restore_secrets("rtsp://user:***@camera/a", None)


@pytest.mark.parametrize(
    "settings",
    [
        {"url": "file:///hunter2"},
        {"url": "rtsp://user:12/hunter2@camera/a"},
        {"url": "rtsp://user:hunter2"},
        {"url": "rtsp:///hunter2"},
        {"url": "rtsp://user:hunter2@[camera/a"},
        {"role": "door"},
        {"rotation": 45},
        {"regions": ["zz"]},
        {"rol": "entry"},
        {"profile": {"version": 1}},
    ],
)
def test_a_bad_setting_is_refused_without_quoting_a_password(settings):
    with pytest.raises(ValidationError) as caught:
        Camera(**settings)
    assert "hunter2" not in str(caught.value)
