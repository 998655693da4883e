"""The routes that cameras push to."""

import time
import uuid
from contextlib import suppress
from dataclasses import replace
from typing import NotRequired, TypedDict

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, Response

from plate_locator import ImageError, Options, Picture, Result
from plate_locator.guard import ProfileGuard
from plate_locator.results import PlateJson, ResultJson, SizeJson

from ...db.errors import StorageError
from ...db.timestamps import format_timestamp
from ...domain.validation import NAME, NAME_RULE
from ...pipeline.push_ingest import CameraPush
from ...sources.push_attachments import Attachment, AttachmentKind, select_scenes
from ...workers import jobs
from ..authorization import parse_credentials
from ..digest_authentication import authenticate_digest
from ..errors import Error, HttpError
from ..openapi import describe_errors, describe_image_body
from ..push_parser import parse_push
from ..request_options import merge_fields, parse_camera_options
from ..service import Service, get_service

router = APIRouter(tags=["cameras"], responses=describe_errors())
_PATH = "/v1/cameras/{camera}/frames"
_METHODS = ["GET", "HEAD", "POST", "PUT"]
_DAHUA_PATH = "/NotificationInfo/"
_DAHUA_KEEPALIVE_NOTICES = ("DeviceInfo", "KeepAlive")
_KEY = {"type": "string", "description": "The API key, for a camera that cannot send a header."}


class CameraReply(TypedDict):
    """`Result` is always true: Dahua cameras look for it. A heartbeat gets only that and `camera`.

    Of several scenes, the one with most plates is given first, and `results` has them all.
    """

    Result: bool
    camera: str
    image: NotRequired[SizeJson]
    plates: NotRequired[list[PlateJson]]
    elapsed_ms: NotRequired[float]
    results: NotRequired[list[ResultJson | Error]]


@router.post(_PATH, response_model=CameraReply, openapi_extra=describe_image_body(key=_KEY))
async def push_frame(request: Request, camera: str) -> Response:
    """Whatever a Hikvision, Dahua, Axis or ESP32 camera pushes.

    The key may also follow in the path: `/v1/cameras/{camera}/frames/{key}`. GET and HEAD probes,
    heartbeats and events without a picture get 200.
    """
    query = request.query_params
    offered_keys = [
        request.path_params.get("key", ""),
        query.get("key", ""),
        query.get("api_key", ""),
    ]
    # Some firmware appends a path of its own to the URL that it is given, even after a query.
    keys = {each.partition(path)[0] for each in offered_keys for path in ("/", _DAHUA_PATH)}
    get_service(request).authorizer.check_client(request, *keys)
    return await _handle_push(request, camera)


for _path in (_PATH, _PATH + "/{key:path}"):
    router.add_api_route(_path, push_frame, methods=_METHODS, include_in_schema=False)


@router.api_route(_DAHUA_PATH + "{notice}", methods=_METHODS, include_in_schema=False)
async def push_dahua_notice(request: Request, notice: str) -> Response:
    """The paths that a Dahua camera uses where it cannot be given others.

    Its greetings are acknowledged unread, and so need no key. For an event, the user name is the
    camera's id and the password is a key.
    """
    if notice in _DAHUA_KEEPALIVE_NOTICES:
        return JSONResponse({"Result": True})
    service = get_service(request)
    if service.settings.api_keys and not service.authorizer.has_key(request):
        camera = authenticate_digest(request, service.settings.api_keys)
    else:
        service.authorizer.check_client(request)
        camera = parse_credentials(request)[0].decode(errors="replace")
    return await _handle_push(request, camera or "dahua")


async def _handle_push(request: Request, camera: str) -> Response:
    """Cameras disconnect without waiting for the response, so a disconnect drops no job."""
    if not NAME.fullmatch(camera):
        raise HttpError(422, "bad_camera", f"a camera id is {NAME_RULE}")
    request.state.log["camera"] = camera
    service, acknowledgement = get_service(request), CameraReply(Result=True, camera=camera)
    if request.method in ("GET", "HEAD"):
        return JSONResponse(acknowledgement)

    async with service.body_reader.read_body(request, parse_push) as push:
        if not (scenes := select_scenes(push.attachments)):
            return JSONResponse(acknowledgement)
        if len(scenes) > (max_count := service.settings.max_batch):
            raise HttpError(413, "too_many_pictures", f"a push may have up to {max_count} scenes")
        query, received_at = merge_fields(request.query_params.multi_items()), time.time()
        options = parse_camera_options(service.options, query, push.fields)
        profile_name = str(dict(push.fields).get("profile") or query.get("profile", camera))
        profiles = service.profiles
        monitor = profiles.get_file_monitor(profile_name) or profiles.get_file_monitor(camera)
        camera_push, failure = await _begin_push(service, camera)
        if camera_push:
            options = camera_push.camera.build_options(options)
            monitor = profiles.get_own_monitor(camera_push.camera) or monitor
        # A pulled camera's events come from its stream.
        tracked_push = None if not camera_push or camera_push.camera.url else camera_push
        service.pool.check_capacity()
        outcomes = [
            await _detect_plates(service, tracked_push, scene, options, monitor) for scene in scenes
        ]

    results = {index: each for index, each in enumerate(outcomes) if isinstance(each, Result)}
    if not results:
        http_error = next(each for each in outcomes if isinstance(each, HttpError))
        if tracked_push:
            with suppress(StorageError):
                await run_in_threadpool(
                    service.site.record_camera_error, camera, http_error.message
                )
        raise http_error
    service.metrics.record_frame(camera)
    best_index = max(results, key=lambda index: (len(results[index].plates), results[index].width))
    all_results = {"results": [each.to_dict() for each in outcomes]} if len(outcomes) > 1 else {}
    reply = {**acknowledgement, **results[best_index].to_dict(), **all_results}
    try:
        if failure:
            raise failure
        if not camera_push:
            if isinstance(image := scenes[best_index].image, Picture):
                service.unregistered_cameras.put_frame(camera, image, received_at)
            await _enqueue_frame_events(request, camera, received_at, results)
        elif tracked_push:
            await service.push_ingest.store_push(tracked_push)
    except StorageError as error:  # the plates are given, but the push is not acknowledged
        http_error = HttpError.from_error(error)
        request.state.log["error"] = http_error.code
        reply |= {"Result": False, **http_error.to_dict()}
        return JSONResponse(reply, http_error.status, http_error.headers)
    return JSONResponse(reply)


async def _begin_push(
    service: Service, camera: str
) -> tuple[CameraPush | None, StorageError | None]:
    """The push if the camera is registered, or the error if that cannot be determined."""
    try:
        return await service.push_ingest.begin_push(camera), None
    except StorageError as error:
        return None, error


async def _enqueue_frame_events(
    request: Request, camera: str, received_at: float, results: dict[int, Result]
) -> None:
    outbox, request_id = get_service(request).site.outbox, request.state.log["request_id"]
    if outbox.has_sinks:
        when = format_timestamp(received_at)
        event = {"event": "frame", "camera": camera, "time": when, "request_id": request_id}
        events = [
            {"id": uuid.uuid4().hex, **event, "scene": index, **result.to_dict()}
            for index, result in results.items()
        ]
        await run_in_threadpool(outbox.enqueue_standalone, *events)


async def _detect_plates(
    service: Service,
    tracked_push: CameraPush | None,
    scene: Attachment,
    options: Options,
    monitor: ProfileGuard | None,
) -> Result | HttpError:
    """One image's result, or its error. Any other failure fails the whole push."""
    if isinstance(scene.image, Exception):
        assert isinstance(scene.image, ImageError | HttpError)
        return HttpError.from_error(scene.image)
    is_frame = scene.kind in (AttachmentKind.SCENE, AttachmentKind.UNKNOWN)
    profile = monitor.next_profile(time.monotonic()) if monitor and is_frame else None
    job_input = jobs.JobInput(scene.image, options, profile)
    try:
        if tracked_push:
            result = await service.push_ingest.detect_plates(tracked_push, job_input)
        else:
            result, _ = await service.pool.run(jobs.locate_in_frame, job_input, is_admitted=True)
    except ImageError as error:
        return HttpError.from_error(error)
    if monitor and profile:
        monitor.observe(profile, result)
    elif monitor and (monitor.profile.include or monitor.profile.excluded):
        result = replace(result, plates=())  # a collage or a cut-out may show any part of the frame
        if tracked_push:
            tracked_push.discard_last_plates()
    return result
