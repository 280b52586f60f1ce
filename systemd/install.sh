#!/usr/bin/env bash
# Installs cropline as services, or upgrades it. Configs and data are kept.
set -euo pipefail
umask 022
export PATH=/usr/sbin:/usr/bin:/sbin:/bin

HERE=$(dirname "$(readlink -f "$0")")
PREFIX=/opt/cropline
UNITS=/etc/systemd/system
CONFIG=/var/lib/cropline/station.toml
BOOT_CONFIG=/boot/firmware/config.txt
SERVER_SETTINGS=/var/lib/cropline-server/server.toml
ACCESS=/etc/mosquitto/cropline
USAGE="usage: sudo $0 [conveyor|stand|sprayer] [--server]
  a rig            install a station for it, on a Raspberry Pi
  --server         install the server and its broker
  with neither, upgrade what is installed"

refuse() {
    echo "$*" >&2
    exit 2
}

read_arguments() {
    rig="" station="" server=""
    for argument in "$@"; do
        case $argument in
            conveyor | stand | sprayer) rig=$argument station=yes ;;
            --server) server=yes ;;
            -h | --help) echo "$USAGE" && exit ;;
            *) refuse "$argument is not known."$'\n'"$USAGE" ;;
        esac
    done
    [ ! -e $UNITS/cropline-station.service ] || station=yes
    [ ! -e $UNITS/cropline-server.service ] || server=yes
    [ "$station$server" ] || refuse "Nothing is installed yet, so say what to install."$'\n'"$USAGE"
}

check_system() {
    [ "$(id -u)" = 0 ] || refuse "This needs root. Run it with sudo."
    [ -d /run/systemd/system ] || refuse "systemd is not running. Use Raspberry Pi OS or Debian."
    [ "$(getconf LONG_BIT)" = 64 ] ||
        refuse "This system is 32-bit, which onnxruntime doesn't support. Install the 64-bit one."
    grep -Eq '^VERSION_CODENAME=(bookworm|trixie)$' /etc/os-release ||
        refuse "This system is neither Bookworm nor Trixie. Install one of them."
    [ ! "$station" ] || [ -f $BOOT_CONFIG ] ||
        refuse "$BOOT_CONFIG is missing. A station needs Raspberry Pi OS; elsewhere use only --server."
    [ ! "$station" ] || [ "$rig" ] || [ -s $CONFIG ] ||
        refuse "$CONFIG is missing. Name the rig, such as conveyor, to get a new one."
}

install_packages() {
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        python3-venv python3-numpy ${station:+python3-picamera2 python3-rpi-lgpio} ${server:+mosquitto}
}

# A new venv beside the old one, so that a failure leaves the old version working.
build_venv() {
    mkdir -p $PREFIX
    venv=$(mktemp -d $PREFIX/venv-XXXXXX)
    trap 'rm -rf "$venv"' EXIT
    chmod 755 "$venv"
    python3 -m venv --system-site-packages "$venv"
    # picamera2's compiled parts work only with the numpy that they were built for.
    local numpy
    numpy=$(python3 -I -c 'import numpy; print(numpy.__version__)')
    "$venv/bin/pip" install --quiet --prefer-binary "numpy==$numpy" \
        "$(dirname "$HERE")[train${server:+,cloud}]"
    "$venv/bin/cropline" --help >/dev/null
}

switch_to_new_venv() {
    for unit in "$UNITS"/cropline-{station,uplink,server}.service; do
        [ ! -e "$unit" ] || systemctl stop "$(basename "$unit")"
    done
    ln -sfn "$venv" $PREFIX/venv
    trap - EXIT
    find $PREFIX -maxdepth 1 -name 'venv-*' ! -path "$venv" -exec rm -rf {} +
    ln -sfn $PREFIX/venv/bin/cropline /usr/local/bin/cropline
    install -D -m 644 -t $UNITS/cropline-.service.d "$HERE/cropline-.service.d/hardening.conf"
}

add_user() {
    systemd-sysusers --inline "u $1 - - /var/lib/$1 /bin/bash"
    install -d -m "$2" -o "$1" -g "$1" "/var/lib/$1"
}

# Neither enabled nor started here: until its config is right, even "off" may open a valve.
install_station() {
    add_user cropline 750
    systemd-sysusers --inline "m cropline video" "m cropline gpio" "m cropline dialout"
    [ -s $CONFIG ] || (cd / && runuser -u cropline -- "$venv/bin/cropline" init "$rig" -o $CONFIG >/dev/null)
    install -m 644 -t $UNITS "$HERE"/cropline-{station,uplink}.service
    # Commands run by hand get the service's real-time priority.
    echo "cropline - rtprio 40" >/etc/security/limits.d/cropline.conf
    # The board resets itself if the kernel hangs, which releases the pins.
    mkdir -p /etc/systemd/system.conf.d
    printf '[Manager]\nRuntimeWatchdogSec=15\n' >/etc/systemd/system.conf.d/cropline.conf
    local comment="# cropline: release a killed process's pins."
    if ! grep -qxF "$comment" $BOOT_CONFIG; then
        printf '\n[all]\n%s\ndtparam=strict_gpiod\n' "$comment" >>$BOOT_CONFIG
        sync $BOOT_CONFIG
        echo "$BOOT_CONFIG was changed. Reboot before running the station."
    fi
}

install_server() {
    add_user cropline-server 700
    # `cropline enrol` writes these as the server's user, and the broker reads them.
    install -d -m 2750 -o cropline-server -g mosquitto $ACCESS
    for file in $ACCESS/passwords $ACCESS/acl; do
        [ -e "$file" ] || install -m 640 -o cropline-server -g mosquitto /dev/null "$file"
    done
    [ -e /etc/mosquitto/conf.d/cropline.conf ] ||
        install -m 644 "$HERE/mosquitto.conf" /etc/mosquitto/conf.d/cropline.conf
    [ -e $SERVER_SETTINGS ] || install -m 600 -o cropline-server -g cropline-server \
        <(echo 'broker = "mqtt://127.0.0.1:1883"') $SERVER_SETTINGS
    install -m 644 -t $UNITS "$HERE/cropline-server.service" "$HERE"/mosquitto-accounts.{path,service}
}

read_arguments "$@"
check_system
install_packages
build_venv
switch_to_new_venv
[ ! "$station" ] || install_station
[ ! "$server" ] || install_server
systemctl daemon-reload

if [ "$server" ]; then
    systemctl restart mosquitto
    systemctl enable --quiet --now mosquitto-accounts.path cropline-server
    echo "The server is started. Its access token will be in /var/lib/cropline-server/token."
fi
if [ "$station" ]; then
    echo "The station is stopped. Its config is $CONFIG."
    echo "To commission it:          sudo -iu cropline, then cropline doctor station.toml"
    echo "To run it, also at boot:   sudo systemctl enable --now cropline-station"
fi
