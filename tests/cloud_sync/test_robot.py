import json
from urllib.parse import quote

import rigs
from brokers import publish
from cropline_edge.station.feeds import open_feeds
from waiting import wait_for


def test_only_the_robot_can_give_a_sprayer_its_speed(tmp_path, mosquitto, enrol, cropline):
    mqtt, other = (enrol(name, mosquitto.url) for name in ("sprayer-1", "line-2"))
    options = "--data", tmp_path / "server", "--mosquitto", tmp_path, "--robot", "--json"
    robot = json.loads(cropline("enrol", "sprayer-1", *options).stdout)
    url = mosquitto.start_closed().replace(
        "//", f"//{quote(robot['username'])}:{robot['password']}@"
    )
    publish(url, robot["topic"], '{"speed_mm_s": 1}', retain=True)
    config = rigs.config({"rig": "sprayer", "travel.robot": {}, "mqtt": mqtt})
    fixes = []

    def heard(speed_mm_s):
        publish(url, robot["topic"], json.dumps({"speed_mm_s": speed_mm_s, "yaw_rad_s": 0.5}))
        fixes.extend(feeds["robot"].take())
        return any(fix.speed_mm_s == speed_mm_s for fix in fixes)

    with open_feeds(config) as feeds:
        wait_for(lambda: heard(800))
        for stranger in mqtt, other:
            publish(stranger["broker"], robot["topic"], '{"speed_mm_s": 2}')
        for nonsense in "{", '{"speed_mm_s": NaN}', '{"speed_mm_s": 1e9}', '{"speed_mm_s": "3"}':
            publish(url, robot["topic"], nonsense)
        wait_for(lambda: heard(-300))
    assert {fix[1:3] for fix in fixes} == {(800, 0.5), (-300, 0.5)}
