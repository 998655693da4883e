"""Runs Home Assistant's core with its MQTT integration and one automation, in its own Python.

Arguments: its folder, its HTTP port, the broker's port, and the automation as YAML. For each line
of input it prints what it knows, as JSON. The line `attach` also attaches the devices' triggers.
"""

import asyncio
import json
import sys

import yaml
from homeassistant import auth, bootstrap, config_entries, core, loader
from homeassistant.components import device_automation, image
from homeassistant.helpers import device_registry, trigger
from homeassistant.setup import async_setup_component


async def started(folder, http_port, broker_port, automation):
    hass = core.HomeAssistant(folder)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, {})
    await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    config = {
        "http": {"server_host": "127.0.0.1", "server_port": int(http_port)},
        "automation": [yaml.safe_load(automation)],
    }
    for name in ("homeassistant", "http", "mqtt"):
        assert await async_setup_component(hass, name, config)
    form = await hass.config_entries.flow.async_init("mqtt", context={"source": "user"})
    other_settings = {"set_client_cert": False, "set_ca_cert": "off"}
    broker = {"broker": "127.0.0.1", "port": int(broker_port), "other_settings": other_settings}
    await hass.config_entries.flow.async_configure(form["flow_id"], broker)
    assert await async_setup_component(hass, "automation", config)
    await hass.async_start()
    return hass


async def attach_triggers(hass, device_ids, fired):
    async def note(variables, context=None):
        fired.append(variables["trigger"]["payload_json"]["text"])

    kind = device_automation.DeviceAutomationType.TRIGGER
    offered = await device_automation.async_get_device_automations(hass, kind, device_ids)
    own = [each for found in offered.values() for each in found if each["domain"] == "mqtt"]
    configs = await trigger.async_validate_trigger_config(hass, own)
    await trigger.async_initialize_triggers(hass, configs, note, "test", "", lambda *_, **__: None)


async def main():
    hass, opened, fired = await started(*sys.argv[1:]), [], []
    hass.services.async_register("cover", "open_cover", lambda c: opened.extend(c.data.values()))
    while line := await hass.async_add_executor_job(sys.stdin.readline):
        devices = device_registry.async_get(hass).devices
        if line.strip() == "attach":
            await attach_triggers(hass, [each.id for each in devices], fired)
        known = {state.entity_id: state.state for state in hass.states.async_all("sensor")}
        for entity in getattr(hass.data.get(image.DOMAIN), "entities", ()):
            known[entity.entity_id] = (await entity.async_image() or b"").decode()
        known |= {"devices": sorted(each.name for each in devices)}
        print(json.dumps(known | {"opened": opened, "fired": fired}), flush=True)
    await hass.async_stop()


asyncio.run(main())
