//! A process of its own for a test of what is global.

/// Runs the calling test again in a new process that has only these variables. It is true inside that process.
pub fn in_own_process(variables: &[(&str, &str)]) -> bool {
    if std::env::var_os("IN_OWN_PROCESS").is_some() {
        return true;
    }
    // The test harness names each thread after its test.
    let thread = std::thread::current();
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", thread.name().unwrap()]).env_clear().env("IN_OWN_PROCESS", "1");
    let output = command.envs(variables.iter().copied()).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains("1 passed"), "{printed}");
    false
}
