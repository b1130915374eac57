# The far end of a Link: what its `sh` reads first. Later lines call `put`, `get` and `ask`, and each has one
# answer: a line with a status and two sizes, then that much output and that many messages.
#
# The shell is always reading its input, so it sees the link end. The braces make it read this file whole.
{
  folder= job=
  leave() {
    trap '' HUP INT PIPE TERM
    kill -s TERM -- "-$$" 2>/dev/null && wait
    cd / && rm -rf -- "$folder"
  }
  trap leave EXIT
  trap exit HUP INT PIPE TERM

  answer() {
    echo "$1" $(wc -c <"$2") $(wc -c <"$3")
    cat "$2" "$3"
  }
  # The bytes come only after the first answer, or the shell might read ahead into them. After a failure it
  # must not go on, and take the rest for commands.
  put() {
    echo 0 0 0
    head -c "$2" >"$1" || exit
    echo 0 0 0
  }
  get() {
    if [ -f "$1" ]; then answer 0 "$1" /dev/null; else echo 1 0 0; fi
  }
  ask() {
    [ -z "$job" ] || wait "$job" # its answer has arrived, but it may still be reading these files
    {
      "$@" >../output 2>../messages
      answer $? ../output ../messages
    } </dev/null &
    job=$!
  }
  look_in() {
    case $1 in
      /*) PATH=$1:$PATH ;;
      *) PATH=$HOME/$1:$PATH ;;
    esac
    echo 0 0 0
  }

  umask 077
  case $TMPDIR in /*) ;; *) TMPDIR=/tmp ;; esac
  folder=$(mktemp -d "$TMPDIR/ingot-XXXXXX") && mkdir "$folder/packages" && cd "$folder/packages" || exit
  export TMPDIR="$folder" PATH="$PATH:$HOME/.local/bin"

  # Only by writing does a server find out that its client has vanished.
  while sleep 10 && [ -d "$folder" ]; do echo; done </dev/null >&2 &

  # Login scripts may have printed anything before this.
  printf '\ningot is ready on %s\n' "$(uname -sm)"
}
