#!/bin/sh
# Tells the user, once, that the plugin does nothing without orchd's binaries.

cat >/dev/null
[ -n "$CLAUDE_PLUGIN_DATA" ] || exit 0
told=$CLAUDE_PLUGIN_DATA/told-of-missing-binaries

PATH="$PATH:$HOME/.cargo/bin"
if command -v orch-hook >/dev/null; then
  # If they go missing again, that is news.
  [ ! -e "$told" ] || rmdir "$told"
  exit 0
fi

# In a headless session nobody would see it.
case $CLAUDE_CODE_ENTRYPOINT in
  sdk-*) exit 0 ;;
esac

# Without a marker it stays silent, which is better than a message in every session.
if mkdir -p "$CLAUDE_PLUGIN_DATA" 2>/dev/null && mkdir "$told" 2>/dev/null; then
  cat <<'NOTICE'
{"systemMessage": "The orch plugin does nothing until orchd and orch-hook are on the PATH. To get them, run `cargo install --locked --path .` in a clone of the plugin's repository, or unpack a release as its docs/install.md says. Then start Claude Code anew."}
NOTICE
fi
