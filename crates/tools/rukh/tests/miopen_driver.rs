//! MIOpenDriver, and through it MIOpen's convolutions.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod support;

use std::process::Command;
use support::{Ran, finish, rukh};

fn driver(line: &str) -> Command {
    let mut command = rukh();
    command.args(["run", "--gpu", "gfx900", "MIOpenDriver"]).args(line.split(' '));
    command
}

#[track_caller]
fn assert_verifies(ran: &Ran, results: usize) {
    assert!(ran.status == 0 && ran.output.matches("Verifies OK").count() == results, "{ran:#?}");
}

#[test]
fn shapes_that_broke_miopen_verify() {
    for (line, results) in [
        ("conv -n 32 -c 64 -H 1 -W 256 -k 32 -y 1 -x 258 -p 0 -q 2 -u 1 -v 1 -l 1 -j 1 -m conv -g 1 -i 1", 3),
        ("conv -n 2 -c 2 -H 18 -W 19 -k 3 -y 7 -x 8 -p 0 -q 0 -u 1 -v 1 -w 1 -t 1 -i 1 -F 4", 1),
        ("conv -n 1 -c 32 -H 170 -W 96 -k 32 -y 21 -x 11 -u 2 -v 1 -F 1 -i 1", 1),
        ("conv -x 20 -y 5 -W 70 -H 16 -c 1 -n 4 -k 32 -u 2 -v 2 -m trans -S 0 -F 1", 1),
        ("conv", 3),
    ] {
        assert_verifies(&finish(&mut driver(line)), results);
    }
}

#[test]
#[ignore = "its reference takes 34 billion steps"]
fn an_unrolled_input_of_more_than_two_billion_elements() {
    assert_verifies(&finish(&mut driver("convfp16 -W 63 -H 135 -c 2050 -n 1 -k 16 -x 32 -y 128 -F 1 -i 1")), 1);
}

#[test]
fn the_lines_are_those_of_miopens_driver() {
    let line = "conv -n 32 -c 64 -H 1 -W 256 -k 32 -y 1 -x 384 -p 0 -q 128 -u 1 -v 64 -l 1 -j 1 -m conv -g 1 -F 1 -t 1";
    let ran = finish(&mut driver(&format!("{line}\r")));
    let starts = [
        &format!("MIOpenDriver {line}"),
        "MIOpen Forward Conv. Algorithm: ",
        "GPU Kernel Time Forward Conv. Elapsed: ",
        "stats: name, n, c, ho, wo, x, y, k, flopCnt, bytesRead, bytesWritten, GFLOPs, GB/s, timeMs",
        "stats: fwd-conv1x384u1, 32, 64, 1, 3, 1, 384, 32,  150994944, 5242880, 12288, ",
        "Forward Convolution Verifies OK on CPU reference (",
    ];
    assert_verifies(&ran, 1);
    assert!(ran.output.lines().zip(starts).all(|(line, start)| line.starts_with(start)), "{}", ran.output);
}

/// Each line is already as the log spells it.
#[test]
fn a_logged_line_reproduces_the_convolution() {
    for line in [
        "convfp16 -n 2 -c 6 -H 9 -W 8 -k 4 -y 3 -x 2 -p 2 -q 0 -u 2 -v 1 -l 1 -j 3 --in_layout NHWC --out_layout NHWC -m conv -g 2 -F 2 -t 1",
        "convbfp16 -n 1 -c 4 -H 5 -W 4 -k 6 -y 2 -x 3 -p 1 -q 0 -u 3 -v 2 -l 1 -j 1 -Y 2 -X 1 -m trans -g 2 -F 4 -t 1",
        "conv -n 2 -c 3 --in_d 4 -H 5 -W 6 -k 7 --fil_d 2 -y 3 -x 1 --pad_d 1 -p 0 -q 2 --conv_stride_d 2 -u 1 -v 3 \
         --dilation_d 3 -l 1 -j 1 --spatial_dim 3 --fil_layout NDHWC -m conv -g 1 -F 1 -t 1 -S 2",
    ] {
        let ran = finish(driver(line).env("MIOPEN_ENABLE_LOGGING_CMD", "1"));
        assert_verifies(&ran, 1);
        assert_eq!(
            ran.errors.lines().last(),
            Some(&*format!("MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver {line}"))
        );
    }
}

#[test]
fn random_lines_verify() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..40 {
        let groups = random.usize(1..4);
        let dimensions = random.usize(2..4);
        let mut line = format!(
            "{} -i 1 -b 1 -g {groups} --spatial_dim {dimensions}",
            random.choice(["conv", "convfp16", "convbfp16"]).unwrap()
        );
        line += &format!(
            " --batchsize {} -c {} -k {}",
            random.u8(1..4),
            groups * random.usize(1..9),
            groups * random.usize(2..9)
        );
        line += &format!(" -m {} -S {}", random.choice(["conv", "trans"]).unwrap(), random.i8(-1..7));
        for axis in ["d", "h", "w"] {
            line += &format!(
                " --in_{axis} {} --fil_{axis} {} --pad_{axis} {}",
                random.u8(7..12),
                random.u8(1..5),
                random.u8(..4)
            );
            line += &format!(" --conv_stride_{axis} {} --dilation_{axis} {}", random.u8(1..4), random.u8(1..3));
        }
        for tensor in ["in", "fil", "out"] {
            line += &format!(
                " --{tensor}_layout {}",
                random.choice([["NCHW", "NHWC"], ["NCDHW", "NDHWC"]][dimensions - 2]).unwrap()
            );
        }
        assert_verifies(&finish(&mut driver(&line)), 4);
    }
}

#[test]
fn mistakes_are_named() {
    for (line, message) in [
        ("conv -m trans -W 4 -H 4 -c 6 -k 4 -x 1 -y 1 -p 2 -q 2", "the output is empty"),
        ("conv --in_hh 3", "\"--in_hh\" is not a flag"),
        ("conv -n", "-n needs a value"),
        ("conv -n 3x", "-n takes a whole number"),
        ("conv -u 0", "--conv_stride_h is 0"),
        ("conv -g 2", "--group_count 2 does not divide"),
        ("conv -I NCDHW", "--in_layout: \"NCDHW\" is not a layout"),
        ("conv -n 2000000000", "cannot allocate"),
        ("conv -d /dev/null", "--in_data: cannot read"),
        ("pool", "\"pool\" is not supported"),
    ] {
        let ran = finish(&mut driver(line));
        assert!(ran.status == 2 && ran.errors.contains(message), "{ran:#?}");
    }
}

/// 60,000 is a half, and its square is not.
#[test]
fn a_wrong_result_fails() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, 0x7b53u16.to_ne_bytes().repeat(2)).unwrap();
    let ran = finish(
        driver("convfp16 -n 1 -c 2 -H 1 -W 1 -k 1 -y 1 -x 1 -F 1 -d").arg(file.path()).arg("-e").arg(file.path()),
    );
    assert!(ran.status == 1 && ran.output.contains("Forward Convolution FAILED"), "{ran:#?}");
}

#[test]
fn it_works_by_its_own_path() {
    let path = finish(rukh().args(["run", "sh", "-c", "command -v MIOpenDriver"])).output;
    assert_verifies(&finish(Command::new(path.trim()).env_clear().args(["conv", "-n", "1"])), 3);
}
