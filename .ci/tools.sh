# Sourced by .ci/run: installs what the checks need beside Rust, and puts it on the paths.
tools="$PWD/target/tools"

if ! command -v clang-14 >/dev/null || ! command -v cmake >/dev/null || ! command -v g++ >/dev/null || [ ! -x /usr/sbin/sshd ]; then
  as_root=$([ "$(id -u)" = 0 ] || echo sudo)
  $as_root apt-get update -qq
  $as_root apt-get install -y -qq clang-14 cmake g++ make openssh-client openssh-server >/dev/null
fi

# CUDA 12, since 13 dropped sm_50.
python3 -m venv "$tools/python"
source "$tools/python/bin/activate"
pip install --quiet --disable-pip-version-check \
  nvidia-cuda-nvcc-cu12==12.9.86 nvidia-cuda-nvrtc-cu12==12.9.86 nvidia-cuda-{runtime,cccl}-cu12=='12.9.*' \
  'jsonschema==4.*' 'mypy==1.*' 'ruff==0.*'
nvidia=$(python3 -c 'import nvidia; print(nvidia.__path__[0])')
export PATH="$nvidia/cuda_nvcc/bin:$PATH"
export LD_LIBRARY_PATH="$nvidia/cuda_nvrtc/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"

# The wheels that docs/tuning.md names, of CUDA 13. `probe` must find them with no help.
export CUDA_13_WHEELS="$tools/cuda13.0"
export NVCC="$CUDA_13_WHEELS/nvidia/cu13/bin/nvcc"
[ -x "$NVCC" ] || pip install --quiet --disable-pip-version-check --target "$CUDA_13_WHEELS" \
  nvidia-{cuda-{nvrtc,runtime,crt,cccl,nvcc},nvvm}=='13.0.*'

# CUDA 13.5's ptxas knows the newest architectures.
export NEWEST_PTXAS="$tools/cuda13.5/nvidia/cu13/bin/ptxas"
[ -x "$NEWEST_PTXAS" ] ||
  pip install --quiet --disable-pip-version-check --no-deps --target "$tools/cuda13.5" nvidia-cuda-nvcc==13.5.37

# The standard library's source, to build for other targets.
export RUST_LIBRARY_SOURCE="$(rustc --print sysroot)/lib/rustlib/src/rust/library"
if [ ! -d "$RUST_LIBRARY_SOURCE" ] && ! command -v micromamba >/dev/null; then
  rustup component add rust-src
elif [ ! -d "$RUST_LIBRARY_SOURCE" ]; then
  RUST_LIBRARY_SOURCE="$tools/rust/lib/rustlib/src/rust/library"
  [ -d "$RUST_LIBRARY_SOURCE" ] ||
    micromamba create --quiet --yes --no-deps -p "$tools/rust" -c conda-forge "rust-src=$(rustc -V | cut -d' ' -f2)"
fi
