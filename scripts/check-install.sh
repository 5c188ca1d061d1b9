#!/usr/bin/env bash
# Uses the packaged crates, and then a git URL, from outside the checkout.
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cargo build --quiet -p stand-in-capture -p stand-in-cuda
built=$checkout/target/debug
cargo package --quiet --no-verify --allow-dirty --target-dir "$work/packaging" \
  -p gpu-consts-core -p gpu-consts-data -p gpu-consts-macros -p gpu-consts -p gpu-consts-probe
cd "$work"
export CARGO_TARGET_DIR="$work/target"
echo '[patch.crates-io]' >packaged.toml
for archive in packaging/package/*.crate; do
  tar xf "$archive"
  folder=$(basename "$archive" .crate)
  ls "$folder"/{README.md,LICENSE-MIT,LICENSE-APACHE} >/dev/null
  echo "${folder%-*} = { path = '$work/$folder' }" >>packaged.toml
done

# The installed `probe` must carry its agent, so it saves a launch of the stand-in program, and tunes that program.
captures_and_tunes_with() {
  LD_LIBRARY_PATH="$work/stand-in" "$1" capture --kernel scale -o "$work/scale.capture" -- "$built/stand-in-program" scale
  rm "$work/scale.capture"
  LD_LIBRARY_PATH="$work/h200:$work/stand-in" STAND_IN_CUDA=$(cat "$checkout/tests/fixtures/h200.driver") XDG_CACHE_HOME="$work/cache" \
    "$1" tune "$work/app.tune.toml" -o "$work/h200.toml" --fresh | grep 'THREADS=128'
}
mkdir stand-in h200
cp "$checkout/tests/frozen/app.tune.toml" .
ln -s "$built/stand-in-program" program
ln -s "$built/libstand_in_cuda.so" h200/libcuda.so.1
for name in libcuda.so.1 libcupti.so.13; do ln -s "$built/libstand_in_capture.so" "stand-in/$name"; done

cargo install --quiet --debug --root . --path gpu-consts-probe-* --config packaged.toml
bin/probe verify --builtin
captures_and_tunes_with bin/probe

cargo new --quiet --vcs none user
cd user
../bin/probe import - --base orin -o gpu.toml <<<'Device 0: "Orin" CUDA Capability Major/Minor version number: 8.7 (16) Multiprocessors' 2>/dev/null
cat >src/main.rs <<'RUST'
#[gpu_consts::gpu_profile(path = "gpu.toml")]
fn main() {
    println!("{} SMs, and the check passes here: {}", gpu::SM_COUNT, gpu_consts::check(&gpu::PROFILE, 0).is_ok());
}
RUST
# Another CUDA version than the examples have: cudarc's features for them exclude each other.
echo 'cudarc = { version = "0.19", default-features = false, features = ["std", "driver", "dynamic-loading", "cuda-12080"] }' >>Cargo.toml
cp Cargo.toml base.toml
run_with() {
  { cat base.toml; echo "gpu-consts = { $1, features = ['driver', 'build'] }"; } >Cargo.toml
  rm -f Cargo.lock
  cargo run --quiet "${@:2}" | grep '^16 SMs'
}
run_with "version = '*'" --config ../packaged.toml

# A repository of its own, as this checkout may be shallow or have uncommitted changes.
git init --quiet ../repository
git --git-dir=../repository/.git --work-tree="$checkout" add --all
git -C ../repository -c user.name=CI -c user.email=ci@example.invalid commit --quiet --message Snapshot
run_with "git = 'file://$work/repository'"
cargo install --quiet --debug --root ../from-git --git "file://$work/repository" gpu-consts-probe
captures_and_tunes_with ../from-git/bin/probe
