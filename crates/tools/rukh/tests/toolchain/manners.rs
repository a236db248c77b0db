//! What all commands have in common.

use crate::support::{finish, rukh};
use crate::{assert_has, json};
use rukh_testkit::check_tool;
use std::process::Command;

#[test]
fn every_command_has_an_example_in_its_help() {
    let help = finish(rukh().arg("--help")).output;
    let rows = help.split_once("Commands:\n").unwrap().1.lines().map_while(|line| line.split_whitespace().next());
    let commands: Vec<_> = rows.filter(|&name| name != "help").collect();
    assert!(commands.len() > 10, "{help}");
    for command in commands {
        let help = finish(rukh().args([command, "--help"])).output;
        assert_has(help.split_once("Example").unwrap_or_default().1, &[&format!("rukh {command}")]);
    }
}

#[test]
fn colour_is_only_for_a_terminal_that_wants_it() {
    for arguments in ["doctor --gpu gfx803", "gpus", "inspect /no/such", "--help"] {
        let on_terminal = |no_color| {
            let mut python = Command::new("python3");
            python.args(["-c", "import pty, sys; pty.spawn(sys.argv[1:])", env!("CARGO_BIN_EXE_rukh")]);
            python.envs(rukh().get_envs().filter_map(|(name, value)| Some((name, value?))));
            check_tool(python.args(arguments.split(' ')).envs([("TERM", "xterm"), ("NO_COLOR", no_color)]), b"")
        };
        let piped = finish(rukh().args(arguments.split(' ')));
        let texts = [on_terminal(""), on_terminal("1"), (piped.output + &piped.errors).into()];
        assert_eq!(texts.map(|text| text.contains(&0x1b)), [true, false, false], "{arguments}");
    }
}

#[test]
fn bash_completes_commands_and_flags() {
    let script = finish(rukh().args(["completions", "bash"])).output
        + r#"COMP_WORDS=(rukh run --prof) COMP_CWORD=2; _rukh rukh --prof run; echo "${COMPREPLY[@]}"
             COMP_WORDS=(rukh doc) COMP_CWORD=1; _rukh rukh doc rukh; echo "${COMPREPLY[@]}""#;
    assert_eq!(
        String::from_utf8(check_tool(&mut Command::new("bash"), script.as_bytes())).unwrap(),
        "--profile\ndoctor\n"
    );
}

#[test]
fn gpus_and_isa_give_json() {
    let gpus = json(&finish(rukh().args(["gpus", "--json"])));
    let card = gpus.as_array().unwrap().iter().find(|it| it["processor"] == "gfx1031").unwrap();
    assert!(card["compute_units"] == 40 && card["memory_bytes"] == 12u64 << 30, "{card}");

    let sets = json(&finish(rukh().args(["isa", "gfx1100", "--list", "unsupported", "--json"])));
    let unsupported = sets[0]["list"]["unsupported"].as_array().unwrap();
    assert!(sets[0]["unsupported"] == unsupported.len() && unsupported.contains(&"s_sethalt".into()), "{sets}");
}
