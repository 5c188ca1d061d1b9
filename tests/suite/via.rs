//! `--via`: this machine has no driver, and the other has only `probe` and the stand-ins.

use crate::harness::{Folder, H100, Outcome, built, run};
use crate::{capture, capture_replay};
use serde_json::json;
use std::fs;
use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::time::Duration;

const KERNEL: &str = "source = \"k.cu\"\nkernel = \"twice\"\nmacros = []\nblock = [128]\ngrid = [8]\nl2 = \"warm\"\n\
    arguments = [\"out f32[4] equals y.npy\", \"in f32[4] from x.npy\", \"i32 MODE\", \"i32 4\"]\n[space]\nMODE = [0, 1, 4]\n";
/// It stops at its third value, until `go` is there.
const WAITING_SCRIPT: &str = "echo $A >> calls; [ $(sort -u calls | wc -l) = 3 ] && [ ! -e go ] && touch waits && sleep 60; echo $A";

/// `there.sh` stands for the other machine: it gives its arguments the driver of `folder`.
fn with_other_machine(folder: Folder) -> Folder {
    let driver = folder.command("sh");
    let value = |name: &str| {
        driver.get_envs().find(|(own, _)| *own == name).unwrap().1.unwrap().display().to_string()
    };
    let (there, bin) = (folder.path("there"), built(""));
    folder.write("there/tmp/.keep", "");
    folder.write(
        "there.sh",
        format!(
            "echo Welcome; printf 'Password: '; echo 'Last login: today' >&2; echo $$ >> {0}/logins\n\
             export STAND_IN_CUDA='{1}' LD_LIBRARY_PATH={2} PATH={3}:$PATH HOME={0} TMPDIR={0}/tmp\n\
             unset XDG_CACHE_HOME; cd {0}; exec 9<.; exec \"$@\"\n",
            there.display(),
            value("STAND_IN_CUDA"),
            folder.path("").display(),
            bin.display()
        ),
    );
    folder
}

fn via_command(folder: &Folder, arguments: &str, via: &str) -> Command {
    let mut command = folder.probe_command(arguments);
    command.args(["--via", via]).env("STAND_IN_CUDA", "");
    command
}

fn via(folder: &Folder, arguments: &str) -> Outcome {
    run(&mut via_command(folder, arguments, "sh 'there.sh'"))
}

#[track_caller]
fn assert_nothing_is_left(folder: &Folder) {
    assert_eq!(folder.processes(), 0);
    let names = |path: &str| {
        Vec::from_iter(
            fs::read_dir(folder.path(path)).unwrap().map(|entry| entry.unwrap().file_name()),
        )
    };
    assert_eq!(names("there/tmp"), [".keep"]);
    assert!(!folder.path("there/.cache").exists());
}

fn wait_for(folder: &Folder, name: &str, child: &mut std::process::Child) {
    while !folder.path(name).exists() {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn kill(signal: &str, process: &str) {
    run(Command::new("sh").args(["-c", &format!("kill -{signal} {process}")])).is(0, &[]);
}

fn npy(values: [f32; 4]) -> Vec<u8> {
    let header = format!("{:<117}\n", "{'descr': '<f4', 'fortran_order': False, 'shape': (4,), }");
    [
        &b"\x93NUMPY\x01\x00\x76\x00"[..],
        header.as_bytes(),
        values.map(f32::to_le_bytes).as_flattened(),
    ]
    .concat()
}

fn kernel_project() -> Folder {
    let mut folder = Folder::with_driver(H100);
    fs::copy(built("libstand_in_cuda.so"), folder.path("libnvrtc.so.12")).unwrap();
    folder.probe("record --query-only -o gpu.toml").is(0, &[]);
    folder.set_driver(&format!("{H100}kernels=rust\n"));
    folder.write("k.cu", "");
    folder.write("k.tune.toml", KERNEL);
    folder.write("x.npy", npy([1.0, 2.0, 3.0, 4.0]));
    folder.write("y.npy", npy([2.0, 4.0, -1e9, -1e9]));
    with_other_machine(folder)
}

#[test]
fn detect_record_and_check_give_what_they_would_there() {
    let folder = with_other_machine(Folder::with_driver(H100));
    assert_eq!(via(&folder, "detect").is(0, &[]).stdout, folder.probe("detect").stdout);
    via(&folder, "record --query-only --name one -o there.toml").is(0, &[]);
    folder.probe("record --query-only --name one -o here.toml").is(0, &[]);
    assert_eq!(folder.read("there.toml"), folder.read("here.toml"));
    via(&folder, "check there.toml").is(0, &["match"]);
    via(&folder, "check orin").is(1, &["does not match"]);
    assert_nothing_is_left(&folder);
}

#[test]
fn kernels_and_their_arrays_go_through_one_connection_and_none_stays_there() {
    let folder = kernel_project();
    folder.write("again.tune.toml", KERNEL);
    let outcome = via(&folder, "tune k.tune.toml again.tune.toml -o gpu.toml --json");
    let winners = outcome.is(0, &["MODE=4: it wrote past the end"]).json();
    assert_eq!([&winners["k"]["best"], &winners["again"]["best"]], [&json!({"MODE": 1}); 2]);
    assert_eq!(folder.read("there/logins").lines().count(), 1);
    assert_nothing_is_left(&folder);
}

#[test]
#[ignore = "needs NVRTC and g++"]
fn a_capture_is_replayed_there_and_a_fault_or_a_hang_costs_one_configuration() {
    let folder = with_other_machine(capture_replay::project("mix=1001"));
    folder.write("mix.tune.toml", capture_replay::SPEC.replace("[0, 1]", "[0, 1, 2]"));
    let outcome = via(&folder, "tune mix.tune.toml -o gpu.toml --json").is(0, &["MODE=2"]);
    assert_eq!(outcome.json()["best"]["MODE"], 1);
    assert_nothing_is_left(&folder);

    let folder = with_other_machine(Folder::with_driver(&format!(
        "{H100}timed=1\nfaults_at=256\nhangs_at=512\n"
    )));
    via(&folder, "record --query-only -o gpu.toml").is(0, &[]);
    folder.write("k.cu", "extern \"C\" __global__ void k(float* out) { out[0] = THREADS; }");
    let keys = "source = \"k.cu\"\nblock = [\"THREADS\"]\ngrid = [1]\narguments = [\"out f32[1]\"]\ntimeout_seconds = 3";
    folder.write("k.tune.toml", format!("{keys}\n[space]\nTHREADS = [32, 128, 256, 512]\n"));
    let outcome =
        via(&folder, "tune k.tune.toml -o gpu.toml --json").is(0, &["1 faulted", "1 timed out"]);
    assert_eq!(outcome.json()["best"]["THREADS"], 128);
    assert_nothing_is_left(&folder);
}

/// The spec's folder has one path, which leads to `here/app` on this machine and to `there/app` on the other.
fn tune_app(folder: &Folder, spec: &str) -> Outcome {
    folder.write("here/app/app.tune.toml", format!("{spec}\n[space]\nT = [32, 64]\n"));
    let tune = via_command(
        folder,
        "tune /proc/self/fd/9/app/app.tune.toml -o gpu.toml --json",
        "sh there.sh",
    );
    let mut shell = folder.command("sh");
    shell
        .args(["-c", "exec 9<here; exec \"$@\"", "sh"])
        .arg(tune.get_program())
        .args(tune.get_args());
    run(shell.env("STAND_IN_CUDA", ""))
}

#[test]
fn what_is_built_in_its_own_folder_travels_and_an_old_copy_is_never_timed() {
    let folder = with_other_machine(Folder::with_driver(H100));
    capture::install(&folder);
    let program = folder.path("program").display().to_string();
    let script = format!(
        "printf '#!/bin/sh\\nexec {program} launch=k,1,%d,%d copy=1\\n' $T $((6400 / T)) > $1; chmod +x $1"
    );
    folder.write("here/app/build.sh", script);
    let travels = "build = ['sh', 'build.sh', '{dir}/main']\nprogram = ['{dir}/main']\nsources = ['build.sh']";
    assert_eq!(tune_app(&folder, travels).is(0, &[]).json()["best"]["T"], 64);
    assert_nothing_is_left(&folder);

    let stays = "build = ['sh', 'build.sh', 'main']\nprogram = ['./main']\nsources = ['build.sh']";
    tune_app(&folder, stays).is(2, &["that machine has no folder", "{dir}"]);
    folder.write("there/app/main", "#!/bin/sh\necho 1\n");
    tune_app(&folder, stays).is(2, &["main is not the same on that machine"]);
    fs::remove_dir_all(folder.path("there/app")).unwrap();
    std::os::unix::fs::symlink(folder.path("here/app"), folder.path("there/app")).unwrap();
    assert_eq!(tune_app(&folder, stays).is(0, &[]).json()["best"]["T"], 64);

    // The processor's number stands at this byte of an ELF file.
    let mut foreign = fs::read("/bin/true").unwrap();
    foreign[18] = if cfg!(target_arch = "aarch64") { 62 } else { 183 };
    folder.write("here/app/foreign", foreign);
    let spec = "build = ['install', 'foreign', '{dir}/main']\ncommand = ['{dir}/main']";
    tune_app(&folder, spec).is(2, &["the program is built for", "cross-compile"]);
}

#[test]
fn each_way_of_not_reaching_a_gpu_has_its_cause_and_its_fix() {
    let folder = with_other_machine(Folder::with_driver(&format!("{H100}cuInit=100\n")));
    folder.write("older.sh", "echo \"error: invalid value 'host' for '<ROLE>'\" >&2; exit 2");
    folder.write("newer.sh", "printf '\\001probe {\"Version\":\"9.0.0\"}\\n'; cat > /dev/null");
    let cases: [(&str, &[&str]); 8] = [
        ("sh there.sh", &["through `sh there.sh`", "srun --gpus=1"]),
        ("env PATH=/nowhere", &["finds no `probe`", "install it"]),
        ("sh older.sh", &["an older version", "both machines"]),
        ("sh newer.sh", &["reaches probe 9.0.0", "same version"]),
        ("false", &["before `probe` answered", "false probe --version"]),
        ("no-such-program x", &["cannot run `no-such-program`"]),
        ("ssh 'orin", &["quote"]),
        (" ", &["--via is empty"]),
    ];
    for (words, causes) in cases {
        run(&mut via_command(&folder, "record -o gpu.toml", words)).is(2, causes);
        assert!(!folder.path("gpu.toml").exists());
    }
}

/// Starts a tuning, ends it by `cut` in the middle, and tunes again.
fn survives(folder: &Folder, words: &str, cut: impl Fn(&std::process::Child)) -> String {
    folder.write("wait.sh", WAITING_SCRIPT);
    folder.write("k.tune.toml", "command = ['sh', 'wait.sh']\n[space]\nA = [400, 300, 200, 100]\n");
    ["go", "waits", "calls", "gpu.toml"]
        .iter()
        .for_each(|name| _ = fs::remove_file(folder.path(name)));
    let tune = || via_command(folder, "tune k.tune.toml -o gpu.toml --json", words);
    _ = fs::remove_dir_all(folder.path(".cache"));
    let mut child = tune().stderr(Stdio::piped()).spawn().unwrap();
    wait_for(folder, "waits", &mut child);
    cut(&child);
    let output = child.wait_with_output().unwrap();
    assert!(!output.status.success() && !folder.path("gpu.toml").exists());
    assert_eq!(folder.processes(), 0);

    folder.write("go", "");
    assert_eq!(run(&mut tune()).is(0, &["2 came from the cache"]).json()["best"]["A"], 100);
    assert_nothing_is_left(folder);
    String::from_utf8_lossy(&output.stderr).into_owned()
}

#[test]
fn a_signal_at_either_end_leaves_nothing_and_the_next_run_goes_on() {
    let folder = with_other_machine(Folder::with_driver(H100));
    for signal in ["INT", "KILL"] {
        survives(&folder, "sh there.sh", |child| kill(signal, &child.id().to_string()));
    }
    for signal in ["TERM", "KILL"] {
        let last_login = || folder.read("there/logins").lines().last().unwrap().to_owned();
        let printed = survives(&folder, "sh there.sh", |_| kill(signal, &last_login()));
        assert!(printed.contains("the link through `sh there.sh` was lost"), "{printed}");
    }
}

#[test]
#[ignore = "needs sshd"]
fn through_a_real_sshd_whose_link_is_cut_in_the_middle() {
    let folder = kernel_project();
    let keys = Folder::new();
    for name in ["host", "user"] {
        run(keys.command("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f", name]))
            .is(0, &[]);
    }
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let home = keys.path("").display().to_string();
    keys.write("banner", "Authorised use only\n");
    keys.write(
        "sshd_config",
        format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {home}host\nAuthorizedKeysFile {home}user.pub\nBanner {home}banner\n\
             PidFile none\nStrictModes no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
        ),
    );
    keys.write("known_hosts", format!("[127.0.0.1]:{port} {}", keys.read("host.pub")));
    // As root, sshd wants this folder. For anyone else, it need not be there.
    _ = fs::create_dir_all("/run/sshd");
    let mut sshd = keys.command("/usr/sbin/sshd");
    let sshd = Daemon(sshd.args(["-D", "-f", &format!("{home}sshd_config")]).spawn().unwrap());
    let ssh = format!(
        "ssh -F none -p {port} -i {home}user -o UserKnownHostsFile={home}known_hosts -o BatchMode=yes -o ConnectionAttempts=10 127.0.0.1"
    );
    let words = format!("{ssh} sh {}", folder.path("there.sh").display());

    let outcome = run(&mut via_command(&folder, "tune k.tune.toml -o gpu.toml --json", &words));
    assert_eq!(outcome.is(0, &["Authorised use only"]).json()["best"]["MODE"], 1);
    assert_nothing_is_left(&folder);
    run(&mut via_command(&folder, "detect", &words.replacen("ssh", "ssh -tt", 1)))
        .is(2, &["leave `-t`"]);

    let printed = survives(&folder, &words, |probe| {
        kill(
            "KILL",
            &fs::read_to_string(format!("/proc/{0}/task/{0}/children", probe.id())).unwrap(),
        );
    });
    assert!(printed.contains("was lost"), "{printed}");
    drop(sshd);
}

/// It also ends when a test fails.
struct Daemon(std::process::Child);

impl Drop for Daemon {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}
