"""A WebUI on a loopback port that misbehaves as the real ones do. test_double.py holds it to recorded replies."""

import base64
import json
import threading
import time
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np

from tests.fakes import painting

KNOWN_KEYS = """prompt negative_prompt styles seed subseed subseed_strength seed_resize_from_h seed_resize_from_w
sampler_name scheduler batch_size n_iter steps cfg_scale width height restore_faces tiling do_not_save_samples
do_not_save_grid eta denoising_strength s_min_uncond s_churn s_tmax s_tmin s_noise override_settings
override_settings_restore_afterwards refiner_checkpoint refiner_switch_at disable_extra_networks firstpass_image
comments init_images resize_mode image_cfg_scale mask mask_blur_x mask_blur_y mask_blur mask_round inpainting_fill
inpaint_full_res inpaint_full_res_padding inpainting_mask_invert initial_noise_multiplier latent_mask force_task_id
sampler_index include_init_images script_name script_args send_images save_images alwayson_scripts infotext""".split()
DEFAULTS = {
    "steps": 50,
    "width": 512,
    "height": 512,
    "seed": -1,
    "batch_size": 1,
    "denoising_strength": 0.75,
    "sampler_name": "Euler",
    "mask_blur": 4,
    "inpainting_fill": 0,
    "send_images": True,
    "inpaint_full_res": True,
    "inpaint_full_res_padding": 0,
    "override_settings_restore_afterwards": True,
}
SAMPLERS = ["DPM++ 2M", "DPM++ SDE", "Euler a", "Euler", "DDIM"]
SCHEDULES = ["Automatic", "Karras", "Exponential"]
CHECKPOINTS = [
    "aaa-default",
    "nan-model",
    "RealisticVisionV20",
    "RealisticVisionV60B1",
    "sd15-shape",
    "juggernautXL_v9",
    "photo [v2]",
    "realvisxlV50_v50Bakedvae",
    "flux1-dev",
]
OPTIONS = {
    "sd_model_checkpoint": "aaa-default.safetensors [0000000000]",
    "sd_checkpoints_limit": 1,
    "samples_format": "png",
    "overlay_inpaint": True,
    "save_init_img": False,
    "img2img_extra_noise": 0.0,
    "return_mask": False,
    "return_mask_composite": False,
    "CLIP_stop_at_last_layers": 1,
}


FORK_OPTIONS = {
    "1.10": {"refiner_switch_by_sample_steps": False},
    "forge": {"refiner_switch_by_sample_steps": False, "forge_preset": "sd"},
    "reforge": {"refiner_switch_by_sample_steps": False, "ays_custom_sigmas": ""},
    "neo": {"refiner_use_steps": False, "refiner_fast_sd": False, "forge_preset": "sd"},
}
UNLISTED_OPTIONS = {"control_net_detectmap_autosaving": False, "control_net_no_detectmap": False}
VERSIONS = {"forge": "f2.0.1v1.10.1", "reforge": "f1.0.0v2", "neo": "neo-2.23", "sdcpp": "stable-diffusion.cpp"}
REFORGE_SAMPLER = "Euler CFG++"


class Refusal(Exception):
    def __init__(self, status, error, message):
        self.status = status
        http = error == "HTTPException"
        self.body = {"error": error, "detail": message if http else "", "body": "", "errors": "" if http else message}
        if error is None:
            self.body = {"detail": message}


class HangUp(Exception):
    pass


class FakeWebUI:
    """``flavour`` is 1.8, 1.10, forge, reforge, neo or sdcpp; the last three follow their source, not recordings.

    ``controlnet`` may be "half loaded". Each entry of ``faults`` spoils one img2img request.
    """

    def __init__(self, flavour="1.10", *, auth=None, api=True, controlnet=True, prefix="", tls=None, nan_check=True):
        self.flavour, self.auth, self.api, self.controlnet, self.prefix = flavour, auth, api, controlnet, prefix
        self.forge = flavour in ("forge", "reforge", "neo")
        self.nan_check = nan_check and not self.forge
        self.options, self.saved = OPTIONS | FORK_OPTIONS.get(flavour, {}), {"sd_model_checkpoint"}
        self.options |= UNLISTED_OPTIONS if controlnet is True else {}
        self.own_configs, self.broken_models, self.jitter = set(), set(), 0
        self.controlled_share = self.switched_at = self.control_mode = None
        self.pose_models = ["control_v11p_sd15_openpose [de2f2560]"]
        self.faults, self.always, self.job_s, self.frozen = deque(), None, 0.0, False
        self.generate, self.has_preprocessors = painting.tint, False
        self.calls, self.requests, self.stored_uploads = [], [], 0
        self.dead = False
        self.waiting = self.most_waiting = 0
        self.state = {"interrupted": False, "skipped": False, "job_timestamp": "0"}
        self._job, self._closing, self._stale_map = threading.Lock(), threading.Event(), None
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.webui = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self._server.server_port}{prefix}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def die(self, *_, **__):
        """From now on, hang up on every call."""
        self.dead = True
        raise HangUp

    def set_option(self, key, value):
        self.options[key] = value
        self.saved.add(key)

    def answer(self, method, path, authorization, body):
        self.calls.append((method, path))
        if self.dead:
            raise HangUp
        if self.frozen:
            self._closing.wait()
            raise HangUp
        path = path.partition("?")[0]
        path = path.removeprefix(self.prefix) if path.startswith(self.prefix) else "/elsewhere"
        routes = self._routes()
        if path not in routes:
            raise Refusal(404, None, "Not Found")
        if self.auth and path.startswith("/sdapi"):
            if not authorization:
                raise Refusal(401, "HTTPException", "Not authenticated")
            if base64.b64decode(authorization.split()[1]).decode() != self.auth:
                raise Refusal(401, "HTTPException", "Incorrect username or password")
        if path.endswith("/img2img"):
            return self._queued(body)
        for key, value in body.items() if method == "POST" else ():
            self.set_option(key, value)
        return routes[path]

    def _routes(self):
        samplers = SAMPLERS + (["DPM++ 2M Karras", "DPM++ SDE Karras"] if self.flavour == "1.8" else [])
        samplers += [REFORGE_SAMPLER] * (self.flavour == "reforge")
        api = {
            "options": {key: value for key, value in self.options.items() if key not in UNLISTED_OPTIONS},
            "scripts": {"img2img": ["controlnet m2m", "refiner", *["controlnet"] * (self.controlnet is True)]},
            "img2img": None,
            "progress": {"progress": 0.0, "state": self.state},
            "samplers": [{"name": name, "aliases": [], "options": {}} for name in samplers],
            "sd-models": [self._entry(name) for name in CHECKPOINTS],
        }
        if self.flavour != "1.8":
            api["schedulers"] = [{"name": label.lower(), "label": label, "aliases": None} for label in SCHEDULES]
        if self.flavour == "sdcpp":
            del api["scripts"], api["progress"]
            api["samplers"] = [{"name": name, "aliases": [name]} for name in ("default", "euler", "dpm++2m")]
            api["schedulers"] = [{"name": name, "label": name} for name in ("default", "karras")]
        control = {"model_list": {"model_list": self.pose_models}, "module_list": {"module_list": self._modules()}}
        if not self.forge:
            control |= {"version": {"version": 3}, "settings": {"control_net_unit_count": 3}}
        routes = {"/internal/ping": {}} | {f"/sdapi/v1/{name}": body for name, body in api.items() if self.api}
        return routes | {f"/controlnet/{name}": body for name, body in control.items() if self.controlnet}

    def _modules(self):
        return ["None" if self.forge else "none", "openpose_full", "reference_only", "canny"]

    def _entry(self, name):
        digest = f"{CHECKPOINTS.index(name):010}"
        file = f"{name}.safetensors"
        entry = {"title": f"{file} [{digest}]", "model_name": name, "hash": digest, "filename": f"/models/{file}"}
        return entry | {"config": f"/models/{name}.yaml" if name in self.own_configs else None}

    def _checkpoint(self, alias):
        entries = ((name, self._entry(name)) for name in CHECKPOINTS)
        return next((n for n, e in entries if alias in (n, f"{n}.safetensors", e["title"], e["hash"])), None)

    def _queued(self, body):
        self.requests.append(body)
        self.waiting += 1
        self.most_waiting = max(self.most_waiting, self.waiting)
        with self._job:
            self.state = {"interrupted": False, "skipped": False, "job_timestamp": str(len(self.requests))}
            overrides = body.get("override_settings") or {}
            stored = {key: self.options[key] for key in overrides if key in self.saved}
            try:
                time.sleep(self.job_s)
                return self._img2img(body, self.faults.popleft() if self.faults else self.always)
            finally:
                self.waiting -= 1
                if body.get("override_settings_restore_afterwards", True):
                    self.options |= stored  # an option that was never saved stays overridden

    def _img2img(self, body, fault):
        if fault == "hang_up":
            raise HangUp
        if fault in ("stall", "freeze"):
            self.frozen = fault == "freeze"
            self._closing.wait()
            raise HangUp
        if fault in (500, 502, 503):
            refusal = Refusal(fault, "RuntimeError", "something broke")
            if self.forge:
                refusal.body["message"] = refusal.body.pop("errors")
            raise refusal
        if fault in ("not_json", "wrong_shape"):
            return b"<html>Log in</html>" if fault == "not_json" else {"images": 3}
        known = [key for key in KNOWN_KEYS if key != "scheduler" or self.flavour != "1.8"]
        p = {key: DEFAULTS.get(key) if body.get(key) is None else body[key] for key in known}
        if not isinstance(p["steps"], int):
            raise Refusal(422, None, [{"loc": ["body", "steps"], "msg": "value is not a valid integer"}])
        scripts = {name.lower(): script for name, script in (p["alwayson_scripts"] or {}).items()}
        for name in p["alwayson_scripts"] or ():
            if name.lower() not in ("seed", "refiner", "extra options", *["controlnet"] * (self.controlnet is True)):
                raise Refusal(422, "HTTPException", f"Script '{name}' not found")
        sampler, schedule = self._sampler(p, fault)
        image, mask = self._pictures(p)
        for key, value in (p["override_settings"] or {}).items():
            if key not in self.options:
                raise Refusal(500, "KeyError", repr(key))
            if key != "sd_model_checkpoint" or (self._checkpoint(value) and fault != "other_checkpoint"):
                self.set_option(key, value)
        checkpoint = self._checkpoint(self.options["sd_model_checkpoint"])
        self.stored_uploads += self.options["save_init_img"]

        extras = {"Denoising strength": p["denoising_strength"]}
        units = scripts.get("controlnet", {}).get("args", [])
        maps = self._controlnet(units, image, checkpoint, extras, fault)
        if p["refiner_checkpoint"]:
            if not self._checkpoint(p["refiner_checkpoint"]):
                raise Refusal(500, "Exception", f"Could not find checkpoint with name {p['refiner_checkpoint']}")
            self.switched_at = self._switch(p)
            refiner = self._checkpoint(p["refiner_checkpoint"])
            if self.switched_at < 1 and refiner != checkpoint and fault != "no_refiner":
                extras |= {"Refiner": p["refiner_checkpoint"], "Refiner switch at": p["refiner_switch_at"]}
                if self.forge or self.options["sd_checkpoints_limit"] > 1 or self.own_configs & {checkpoint, refiner}:
                    start = min((unit.get("guidance_start", 0) for unit in units), default=0)
                    self.controlled_share = min(self.controlled_share, max(self.switched_at - start, 0))
        if checkpoint == "nan-model" and self.nan_check:
            raise Refusal(500, "NansException", "A tensor with NaNs was produced in Unet.")
        result, soft = self._painted(p, image, mask, extras, "nan" if checkpoint == "nan-model" else fault)
        if fault == "interrupt_loading":
            schedule = None
        noted = {
            "Schedule type": schedule,
            "Extra noise": self.options["img2img_extra_noise"] or None,
            "Noise multiplier": None if p["initial_noise_multiplier"] in (None, 1) else p["initial_noise_multiplier"],
        }
        extras |= {key: value for key, value in noted.items() if value is not None}
        if fault in ("interrupt_loading", "interrupt_at_start", "interrupt_midway", "skip_midway"):
            self.state["skipped" if fault == "skip_midway" else "interrupted"] = True

        each = [result, *[soft] * self.options["return_mask"], *[result] * self.options["return_mask_composite"]]
        grid = [result] * bool(p["save_images"] and p["batch_size"] > 1)
        images = grid + each * p["batch_size"] + maps if p["send_images"] and fault != "interrupt_loading" else []
        info = {
            "sd_model_name": checkpoint,
            "sd_model_hash": self._entry(checkpoint)["hash"],
            "seed": p["seed"],
            "sampler_name": sampler,
            "extra_generation_params": extras,
            "index_of_first_image": len(grid),
            "job_timestamp": self.state["job_timestamp"],
            "version": VERSIONS.get(self.flavour, f"v{self.flavour}.0"),
        }
        return {
            "images": [painting.encode(image, self.options["samples_format"]) for image in images],
            "parameters": p | {"init_images": None, "mask": None},
            "info": json.dumps(info),
        }

    def _switch(self, p):
        """The share of the steps that run before the refiner takes over."""
        asked, denoise = p["refiner_switch_at"] or 0, p["denoising_strength"]
        if self.flavour == "neo":
            return 1 if not asked else asked if self.options["refiner_use_steps"] else 1 - asked / 3  # a noise level
        if self.flavour in ("1.8", "forge") or self.options["refiner_switch_by_sample_steps"]:
            return asked
        return max(asked - (1 - denoise), 0) / denoise  # a place on the schedule, which img2img enters part-way

    def _sampler(self, p, fault):
        name, schedule = p["sampler_name"], p.get("scheduler")
        if self.flavour == "sdcpp" or (self.flavour == "reforge" and name == REFORGE_SAMPLER):
            return name, schedule if self.flavour == "sdcpp" else None
        if self.flavour == "1.8":
            if name.removesuffix(" Karras") not in SAMPLERS:
                raise Refusal(404, "HTTPException", "Sampler not found")
            return name, None
        if name.endswith(" Karras"):
            name, schedule = name.removesuffix(" Karras"), "Karras"
        if name not in SAMPLERS or fault == "other_sampler":
            name = "DPM++ 2M"
        return name, schedule if schedule in SCHEDULES[1:] and fault != "other_schedule" else None

    @staticmethod
    def _pictures(p):
        if p["init_images"] is None:
            raise Refusal(404, "HTTPException", "Init image not found")
        if not p["init_images"]:
            raise Refusal(500, "IndexError", "Dimension out of range")
        if len(p["init_images"]) > p["batch_size"]:
            raise Refusal(500, "RuntimeError", "bad number of images passed")
        try:
            image = np.asarray(painting.decode(p["init_images"][0]).convert("RGB"))
            return image, None if p["mask"] is None else np.asarray(painting.decode(p["mask"]).convert("L"))
        except (ValueError, OSError):
            raise Refusal(500, "HTTPException", "Invalid encoded image") from None

    def _diffused(self, start, seed):
        """ControlNet shifts the colour a little, and with ``jitter`` no two results are equal, as on a GPU."""
        shift = 6 * bool(self.controlled_share) + self.jitter * (len(self.requests) % 2)
        return cv2.add(self.generate(start, seed), (0, shift, 0, 0))

    def _painted(self, p, image, mask, extras, fault):
        size = p["width"], p["height"]
        generate = {
            "nan": np.zeros_like,
            "unchanged": lambda start: start,
            "interrupt_at_start": lambda start: np.minimum(start, 254) + 1,
        }.get(fault if p["denoising_strength"] else "unchanged", lambda start: self._diffused(start, p["seed"]))
        if mask is None or fault == "whole_picture":
            return 255 - cv2.resize(image, size), None
        if p["inpainting_mask_invert"] or fault == "inverted":
            mask, extras["Mask mode"] = 255 - mask, "Inpaint not masked"
        soft = painting.blurred(cv2.resize(mask, image.shape[1::-1]), p["mask_blur"])
        only_masked = bool(p["inpaint_full_res"] and soft.any())
        if p["inpaint_full_res"] and not only_masked and self.flavour == "1.8":
            raise Refusal(500, "ValueError", "Coordinate 'right' is less than 'left'")
        extras |= {"Mask blur": p["mask_blur"]} if p["mask_blur"] else {}
        extras |= {"Masked content": "fill"} if p["inpainting_fill"] == 0 else {}
        extras |= {"Inpaint area": "Only masked", "Masked area padding": 0} if only_masked else {}
        padding = p["inpaint_full_res_padding"] if only_masked else None
        result = painting.inpaint(image, soft, size, padding, generate, self.options["overlay_inpaint"])
        return result[::2, ::2].copy() if fault == "other_size" else result, soft

    def _controlnet(self, units, image, checkpoint, extras, fault):
        """One failing unit silently stops them all, and each is reported all the same."""
        maps, failed, self.controlled_share = [], fault in ("controlnet_fails", "stale_map"), 0
        for index, unit in enumerate(units[:3] if fault != "unit_ignored" else ()):
            module = unit.get("module", "none")
            if not self.forge and (module not in self._modules() or isinstance(unit.get("control_mode"), int)):
                self._stale_map = self._last_map
                raise Refusal(500, "ValidationError", "validation error for ControlNetUnit")
            if not unit.get("enabled", self.forge):
                continue
            extras[f"ControlNet {index}"] = f"Module: {module}"
            listed = [m for m in self.pose_models if (unit["model"] == m if self.forge else unit["model"] in m)]
            fits = listed and ("xl" in listed[0].lower()) == ("xl" in checkpoint.lower())
            unknown_mode = self.flavour == "reforge" and "important" in unit["control_mode"]
            self.control_mode = "Balanced" if unknown_mode else unit.get("control_mode")
            self.stored_uploads += module != "none" and self.options.get("control_net_detectmap_autosaving", 0)
            failed |= module not in self._modules() or (module == "openpose_full" and not self.has_preprocessors)
            failed |= module != "reference_only" and not fits
            try:
                control = painting.pixels(unit["image"]) if unit.get("image") else image
                maps += [control] * unit.get("save_detected_map", True)
            except (ValueError, OSError):
                failed = True
        if failed:
            stale, self._stale_map = np.roll(image, 9, 0) if fault == "stale_map" else self._stale_map, None
            return [] if stale is None else [stale]
        self._last_map = maps[-1] if maps else None
        # Forge returns the map before it loads the model.
        self.controlled_share = int(bool(maps) and not any(unit["model"] in self.broken_models for unit in units))
        return [] if self.flavour == "reforge" or self.options.get("control_net_no_detectmap") else maps

    _last_map = None


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        length = int(self.headers.get("content-length", 0))
        body = json.loads(self.rfile.read(length)) if length else None
        try:
            status, reply = 200, self.server.webui.answer(self.command, self.path, self.headers["authorization"], body)
        except Refusal as refusal:
            status, reply = refusal.status, refusal.body
        except HangUp:
            return
        content = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET
