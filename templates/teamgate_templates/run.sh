#!/usr/bin/env bash
# Runs one shell command in the review's throwaway copy of the project. With --mcp, it is a server for that.
LC_ALL=C address=@ADDRESS@ # so that lengths are in bytes
place=${address%%/*}

post() {
  exec 3<>"/dev/tcp/${place%:*}/${place#*:}" || exit 126
  printf 'POST /%s/%s HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s' "${address#*/}" "$1" "${#2}" "$2" >&3
  while read -r line <&3 && [ "$line" != $'\r' ]; do :; done
}

if [ "$1" = --mcp ]; then
  while IFS= read -r message; do
    post mcp "$message"
    sed -n 's/^data: //p' <&3
  done
else
  post plain "$*"
  read -r code <&3
  cat <&3
  exit "${code:-126}"
fi
