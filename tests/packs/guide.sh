# shellcheck shell=bash disable=SC2154
# docs/guides/packs.md does what it says, and minisign agrees with us. tests/sdk/run runs these.

# shellcheck source=tests/sdk/docs.sh
source "$here/docs.sh"

docs=$here/../../docs
export GIT_CONFIG_GLOBAL=/dev/null GIT_AUTHOR_NAME=publisher GIT_AUTHOR_EMAIL=publisher@localhost \
  GIT_COMMITTER_NAME=publisher GIT_COMMITTER_EMAIL=publisher@localhost

# section TITLE prints the commands of one section of the guide.
section() { sed -n "/^## $1/,/^## /p" "$docs/guides/packs.md" | script_of; }

# block START prints the guide's example whose first line starts so.
block() { awk -v start="$1" 'index($0, start) == 1 { inside = 1 } /^```/ { inside = 0 } inside' "$docs/guides/packs.md"; }

# as NAME COMMAND... runs it with that person's keys and packs.
as() { env -u SSLRUN_HOME XDG_DATA_HOME="$work/$1" "${@:2}"; }

# Serves a folder over https on a free port of this machine, and sets `server`.
serve() {
  openssl req -x509 -newkey ed25519 -nodes -subj /CN=packs -addext subjectAltName=IP:127.0.0.1 -days 1 \
    -keyout tls.key -out tls.pem 2>/dev/null
  (cd "$1" && exec openssl s_server -accept 127.0.0.1:0 -WWW -cert "$work/tls.pem" -key "$work/tls.key") &>served &
  # shellcheck disable=SC2064
  trap "kill $!; rm -rf '$work'" EXIT
  until server=$(sed -n 's,^ACCEPT ,https://,p' served 2>/dev/null) && [[ -n $server ]]; do
    kill -0 $! || fail "the server has ended: $(cat served)"
    sleep 0.05
  done
}

test_a_publisher_and_a_user_go_through_the_guide() {
  need cc c++ cargo pkg-config git openssl tar minisign
  pretend_checkout
  cp -r "$here/../../examples" .
  mkdir sdk && ln -s "$build/share/sslrun/rust" sdk/rust
  section Publishing >publish
  expect_status 0 as publisher env SSLRUN_KEY_PASSWORD='open sesame' bash -e publish
  expect_in output "audit 1.0.0: passed" "loss_limit 1.0.0: passed" "smooth_loss 1.0.0: passed" "signed team@1.2.0"
  ! grep -i warning output | grep -v "it is not signed" || fail "the guide gives a warning"

  local pack=runs/publisher/team-1.2.0 server repository=file://$work/runs/publisher/packs
  serve runs/publisher
  section Using | sed "s,https://packs.example.com,$server,; s,git@git.example.com:ml/packs.git,$repository," >use
  ! grep example.com use || fail "the guide has an address that this test does not replace"
  expect_status 0 as user env SSL_CERT_FILE="$work/tls.pem" bash -e use
  expect_in output "signed by platform" "finished after 16 steps"
  expect_in runs/quickstart/audit.log "retrieval: run" "finished at step 16"
  expect_in runs/quickstart/metrics.jsonl '"loss/smooth":'
  expect_in runs/quickstart/summary.json "$(tail -n 1 runs/publisher/platform.pub)" "$(sha256sum <$pack/audit.so | cut -c 1-64)"
  expect_in runs/quickstart/config.yaml "limit: 50" "use: team@1.2.0@sha256:$(sha256sum <$pack/pack.yaml | cut -c 1-64)/audit"
  expect_status 2 as user tools/run runs/quickstart/config.yaml --out again
  expect_in output "reason: loss_limit stops sound runs"
  expect_status 2 as publisher tools/run configs/quickstart.yaml --plugins team@1.2.0
  expect_in output "is not installed"

  # Each source by itself gives the publisher's bytes, whatever the user's git does to line endings.
  git config --file crlf core.autocrlf true
  ssl_run trust add runs/publisher/platform.pub
  expect_status 2 ssl_run pack install "$server/team-1.2.0.tar.gz"
  expect_in output certificate
  for source in "$server/team-1.2.0.tar.gz" "$repository#v1.2.0:team" "git+$repository"; do
    SSL_CERT_FILE=tls.pem GIT_CONFIG_GLOBAL=$work/crlf expect_status 0 ssl_run pack install "$source"
    diff -r $pack "$SSLRUN_HOME/packs/team@1.2.0"
    ssl_run pack remove team
  done
  expect_status 2 ssl_run pack install "$repository#v9"
  expect_in output "git fetch failed"

  # The page's config and policy are real ones.
  ssl_run pack install $pack
  { cat configs/tiny.yaml && block 'packs: '; } >configs/packed.yaml
  expect_status 0 ssl_run check configs/packed.yaml
  expect_in output slower "from pack team@1.2.0"
  block '# /etc/ssl-run/policy.yaml' |
    sed "s,platform: .*,platform: $(tail -n 1 runs/publisher/platform.pub)," >"$SSLRUN_HOME/policy.yaml"
  expect_status 2 ssl_run check configs/tiny.yaml --without audit
  expect_in output "the policy requires hook 'audit'" "1 problem"

  # minisign verifies our signature, and signs with our encrypted key.
  (cd runs/publisher && script_of <"$docs/internals/pack-format.md" | bash -e)
  rm "$pack/pack.yaml.minisig"
  minisign -S -m $pack/pack.yaml -s runs/publisher/platform.key <<<'open sesame'
  expect_status 0 ssl_run pack verify $pack
}

test_a_recipe_and_its_weights_are_shared_as_the_guide_says() {
  pretend_checkout
  cp -r "$here/../../examples" .
  ssl_run pack keygen runs/publisher/platform --no-password
  ssl_run configs/quickstart.yaml --no-rehearsal
  section 'Share a recipe' >share
  expect_status 0 env PATH="$build/bin:$PATH" bash -e share
  { block 'extends: ' && cat configs/tiny.yaml; } >configs/student.yaml
  expect_status 0 ssl_run configs/student.yaml
  expect_in runs/student/config.yaml "grad_clip:" \
    "weights: recipes@1.0.0@sha256:$(sha256sum <runs/publisher/recipes-1.0.0/pack.yaml | cut -c 1-64)/teacher.safetensors"
}

test_the_keys_and_signatures_of_minisign_are_ours() {
  need minisign
  [[ $(uname -m) == x86_64 ]] || skip "the frozen pack is for x86-64"
  cp -r "$here/../packs/v1/frozen" pack
  minisign -G -p locked.pub -s locked.key <<<$'open sesame\nopen sesame'
  minisign -G -W -p open.pub -s open.key
  for key in locked open; do
    expect_status 0 ssl_run trust add $key.pub
    expect_in output "$(head -n 1 $key.pub | awk '{ print $NF }')"
    ssl_run pack sign pack --key $key.key --password-file /dev/stdin <<<'open sesame'
    minisign -V -H -m pack/pack.yaml -p $key.pub
  done

  minisign -S -m pack/pack.yaml -s open.key -t $'a tab\tand a space at the end '
  expect_status 0 ssl_run pack verify pack
  expect_in output "signed by open"
  minisign -S -l -m pack/pack.yaml -s open.key
  expect_status 2 ssl_run pack verify pack
  expect_in output "legacy format"

  ssl_run pack keygen ours --no-password
  minisign -S -m pack/pack.yaml -s ours.key
  minisign -V -m pack/pack.yaml -p ours.pub
}
