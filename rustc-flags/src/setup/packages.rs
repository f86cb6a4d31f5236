//! What to tell a user to install, in the words of the package manager at hand.

use super::host;

#[derive(Clone, Copy)]
pub enum Wanted {
    /// LLVM's headers and tools, of a major version.
    Llvm(u32),
    /// clang with its library, which bindgen needs, and lld.
    Clang(u32),
}

/// Each manager's program and its command, in which `#` is the version.
fn commands(wanted: Wanted) -> [(&'static str, String); 3] {
    let (major, [apt, dnf, pacman]) = match wanted {
        Wanted::Llvm(major) => (major, ["llvm-#-dev", "llvm#-devel", "llvm#"]),
        Wanted::Clang(major) => {
            (major, ["clang-# lld-# libclang1-#", "clang# clang#-libs lld#", "clang# lld#"])
        }
    };
    let managers = [("apt", "install", apt), ("dnf", "install", dnf), ("pacman", "-S", pacman)];
    managers.map(|(program, verb, names)| {
        (program, format!("`{program} {verb} {}`", names.replace('#', &major.to_string())))
    })
}

/// Completes "install it with …". Without a known manager, it names them all.
pub fn advice(wanted: Wanted) -> String {
    let all = commands(wanted);
    let own = all.iter().find(|(program, _)| host::on_path(program).is_some());
    let listed: Vec<_> =
        own.map_or(&all[..], std::slice::from_ref).iter().map(|it| &*it.1).collect();
    let is_numbered = own.is_none_or(|it| it.0 != "apt");
    let note =
        if is_numbered { " (without the number, if that is the system's own version)" } else { "" };
    format!("{}{note}", listed.join(" or "))
}
