# Shared by the scripts beside it, which source it.

cache="${XDG_CACHE_HOME:-$HOME/.cache}"
# Under root the servers run as nobody, who cannot enter root's home.
[ "$(id -u)" != 0 ] || cache=/var/cache
own_programs="$cache/penstock/programs"
newest_programs="$cache/penstock/newest"
PATH="$PATH:$own_programs/bin"

# have PROGRAM [FOLDERS] looks on PATH, and in the folders that match a glob.
have() {
	command -v "$1" >/dev/null || ls ${2:-/nonexistent}/"$1" >/dev/null 2>&1
}

can_use_apt() {
	as_root=
	[ "$(id -u)" = 0 ] || as_root=sudo
	have apt-get && $as_root true 2>/dev/null
}

# install_programs DEBIAN_PACKAGE CONDA_PACKAGE uses conda-forge for a user who cannot be root.
install_programs() {
	if can_use_apt; then
		$as_root apt-get update -qq
		$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$1" >/dev/null
	elif have micromamba && [ -n "${2:-}" ]; then
		verb=create
		[ -d "$own_programs/conda-meta" ] && verb=install
		micromamba "$verb" -y -q -p "$own_programs" -c conda-forge "$2"
	else
		echo "$0: cannot install $1 without apt-get and sudo, or micromamba; install it, and put its programs on PATH" >&2
		exit 1
	fi
}

# install_newest CONDA_PACKAGE... installs them once; remove the folder for later versions.
install_newest() {
	[ ! -e "$newest_programs/installed" ] || return 0
	if ! have micromamba; then
		echo "$0: --newest needs micromamba; install it, and put it on PATH" >&2
		exit 1
	fi
	micromamba create -y -q -p "$newest_programs" --override-channels -c conda-forge "$@"
	touch "$newest_programs/installed"
}
