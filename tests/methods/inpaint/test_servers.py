"""Several WebUIs in one run."""

import threading
import time

import pytest

from tests.pictures import collins
from webui_anon import ConfigError, Settings
from webui_anon.methods.inpaint import servers as servers_module
from webui_anon.methods.inpaint.checkpoints import same_checkpoint
from webui_anon.methods.inpaint.client import clients_for

QUICK = ("--seed", 1, "--size", 256, "--no-identity-check")


def with_photos(job, count):
    for index in range(count):
        job.add(f"{index}.png", collins()[index:])
    return job


def run(job, servers, *flags):
    return job.run(*QUICK, *(part for server in servers for part in ("--url", server.url)), *flags)


def alone(job, server):
    """What one sound server makes of the same photos."""
    job.out = job.root / "alone"
    assert run(job, [server]) == 0
    return job.contents()


def test_all_servers_work_at_once_and_give_what_one_gives(job, webui):
    servers, meeting = [webui() for _ in range(4)], threading.Barrier(4, timeout=60)
    for server in servers:

        def generate(*arguments, paint=server.generate, server=server, **options):
            if len(server.requests) == 1:
                meeting.wait()
            return paint(*arguments, **options)

        server.generate = generate
    assert run(with_photos(job, 8), servers) == 0, job.text
    assert sum(len(server.requests) for server in servers) == 8
    assert {server.most_waiting for server in servers} == {1}
    assert job.contents() == alone(job, webui())


def test_a_slow_server_holds_up_nothing(job, webui):
    slow, fast = webui(), webui()
    paint = slow.generate

    def generate(*arguments, **options):
        deadline = time.monotonic() + 60
        while len(fast.requests) < 5 and time.monotonic() < deadline:
            time.sleep(0.01)
        return paint(*arguments, **options)

    slow.generate = generate
    assert run(with_photos(job, 6), [slow, fast]) == 0
    assert (len(slow.requests), len(fast.requests)) == (1, 5)


def test_servers_with_different_checkpoints_are_refused_unless_one_is_named(job, webui):
    servers = [webui(), webui()]
    servers[1].set_option("sd_model_checkpoint", "sd15-shape.safetensors [0000000004]")
    assert run(with_photos(job, 1), servers) == 2
    assert all(word in job.text for word in ("differ in checkpoint", "aaa-default", "sd15-shape"))
    assert not job.out.exists()
    assert job.cli("doctor", "--url", servers[0].url, "--url", servers[1].url) == 2
    assert run(job, servers, "--checkpoint", "sd15-shape") == 0


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("a.safetensors [01]", "a.safetensors [02]", False),
        ("a.safetensors [01]", "renamed.safetensors [01]", True),
        ("sd\\a.safetensors", "a.safetensors [01]", True),
        ("b.safetensors", "a.safetensors [01]", False),
    ],
)
def test_checkpoints_are_compared_by_hash_where_there_is_one(one, other, same):
    assert same_checkpoint(one, other) == same


@pytest.mark.parametrize("fault", ["dies", 500, "stall"])
def test_a_failing_servers_faces_go_to_another_with_the_same_seed(job, webui, fault):
    bad, good = webui(), webui()
    good.job_s = 0.05
    if fault == "dies":
        bad.generate = bad.die
    else:
        bad.always = fault
    assert run(with_photos(job, 7), [bad, good], *(["--timeout", 3] if fault == "stall" else [])) == 0, job.text
    assert len(good.requests) == 7
    assert bad.requests
    assert f"Dropped {bad.url}" in job.text
    assert job.contents() == alone(job, webui())


@pytest.mark.parametrize("checkpoint", ["aaa-default.safetensors [0000000000]", "sd15-shape.safetensors [0000000004]"])
def test_a_server_that_comes_up_later_is_checked_and_then_used(job, webui, monkeypatch, checkpoint):
    monkeypatch.setattr(servers_module, "_LONGEST_PAUSE_S", 0.05)
    late, steady = webui(), webui()
    late.dead, steady.job_s = True, 0.3
    late.set_option("sd_model_checkpoint", checkpoint)
    paint = steady.generate

    def generate(*arguments, **options):
        late.dead = False
        return paint(*arguments, **options)

    steady.generate = generate
    assert run(with_photos(job, 6), [late, steady]) == 0, job.text
    assert bool(late.requests) == checkpoint.startswith("aaa")
    assert ("differ in checkpoint" in job.text) != checkpoint.startswith("aaa")


def test_worker_processes_take_turns_at_a_server_and_leave_it_as_found(job, webui):
    server = webui()
    server.job_s = 0.2
    server.set_option("save_init_img", True)
    before = dict(server.options)
    flags = "--workers", 3, "--set", "override_settings.CLIP_stop_at_last_layers=2"
    assert run(with_photos(job, 6), [server], *flags) == 0, job.text
    assert (len(server.requests), server.most_waiting, server.stored_uploads, server.options) == (6, 1, 0, before)
    assert len((job.work / "requests.jsonl").read_text().splitlines()) == 6


@pytest.mark.parametrize("given", ["a:1,b:2", " a:1, http://b:2/ ,\r\n", "a:1 b:2 a:1", ["a:1", "b:2"], ("a:1,b:2",)])
def test_addresses_as_people_list_them(given):
    assert Settings(url=given).urls == ["http://a:1", "http://b:2"]


def test_credentials_in_an_address_go_to_that_server_alone():
    settings = Settings(url="https://u:p,w@a,https://b")
    assert [(client.url, client._auth) for client in clients_for(settings)] == [
        ("https://a", (b"u", b"p,w")),
        ("https://b", None),
    ]
    assert "p,w" not in f"{settings.public()}{settings!r}"
    with pytest.raises(ConfigError, match="Plain HTTP"):
        clients_for(Settings(url=["https://a", "http://b"], auth="u:p"))
