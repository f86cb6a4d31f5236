//! From code addresses to functions and lines, through each object's DWARF and symbol table.

use std::borrow::Cow;
use std::path::Path;

use addr2line::gimli::{self, EndianSlice, NativeEndian};
use object::read::elf::ElfFile64;
use object::{CompressionFormat, Object as _, ObjectSection, ObjectSymbol, SymbolKind};

use crate::backtrace::{Call, Frame};
use crate::files;
use crate::loaded::{Object, Objects};
use crate::location::Location;

type Elf<'a> = ElfFile64<'a>;
type Context<'a> = addr2line::Context<EndianSlice<'a, NativeEndian>>;

/// One call for each address that lies in an object.
pub fn resolve(objects: &Objects, addresses: &[usize]) -> Vec<Call> {
    let mut calls = vec![None; addresses.len()];
    for object in &objects.0 {
        if addresses.iter().any(|address| object.contains(*address)) {
            resolve_in(object, addresses, &mut calls);
        }
    }
    calls.into_iter().flatten().collect()
}

/// Whatever cannot be read is left out: a stripped file still gives its name and an offset.
fn resolve_in(object: &Object, addresses: &[usize], calls: &mut [Option<Call>]) {
    let map = map(object);
    let elf = map.as_ref().and_then(|map| Elf::parse(&**map).ok());
    let sections = elf.as_ref().and_then(|elf| {
        gimli::DwarfSections::load(|id| Ok::<_, ()>(section(elf, id).unwrap_or_default())).ok()
    });
    let context = sections.as_ref().and_then(|sections| {
        Context::from_dwarf(sections.borrow(|bytes| EndianSlice::new(bytes, NativeEndian))).ok()
    });
    let file_name = object.file_name();
    let mut known = std::collections::BTreeMap::new();
    for (address, call) in addresses.iter().zip(calls).filter(|(at, _)| object.contains(**at)) {
        let offset = address.wrapping_sub(object.bias) as u64;
        let resolved = known.entry(offset).or_insert_with(|| {
            let mut frames = context.as_ref().map_or(vec![], |context| inlined(context, offset));
            let mut outermost = frames.pop().unwrap_or_default();
            // Line tables alone name a function without its path, and the symbol has it.
            if outermost.function.as_ref().is_none_or(|name| !name.contains("::")) {
                let symbol =
                    elf.as_ref().and_then(|elf| symbol(elf, offset)).map(|name| demangle(&name));
                outermost.function = symbol.or(outermost.function);
            }
            frames.push(outermost);
            Call { frames, object: file_name.clone(), offset }
        });
        *call = Some(resolved.clone());
    }
}

fn map(object: &Object) -> Option<memmap2::Mmap> {
    // SAFETY: the loader has mapped this file already, and relies on it not being changed.
    let map = |file: &std::fs::File| unsafe { memmap2::Mmap::map(file) };
    files::with_open(&files::c_path(object.path()), libc::O_RDONLY, map).ok()
}

/// The symbol of the function that holds a code address.
pub fn mangled_name(objects: &Objects, address: usize) -> Option<String> {
    let object = objects.0.iter().find(|object| object.contains(address))?;
    symbol(&Elf::parse(&*map(object)?).ok()?, address.wrapping_sub(object.bias) as u64)
}

fn section<'a>(elf: &Elf<'a>, id: gimli::SectionId) -> Option<Cow<'a, [u8]>> {
    let stored = elf.section_by_name(id.name())?.compressed_data().ok()?;
    match stored.format {
        CompressionFormat::None => Some(stored.data.into()),
        CompressionFormat::Zlib => {
            miniz_oxide::inflate::decompress_to_vec_zlib(stored.data).ok().map(Cow::Owned)
        }
        _ => None,
    }
}

fn symbol(elf: &Elf, offset: u64) -> Option<String> {
    let mut symbols = elf.symbols().chain(elf.dynamic_symbols());
    let found = symbols.find(|symbol| {
        symbol.kind() == SymbolKind::Text && offset.wrapping_sub(symbol.address()) < symbol.size()
    })?;
    Some(String::from_utf8_lossy(found.name_bytes().ok()?).into())
}

/// The functions at one address, innermost first.
fn inlined(context: &Context, offset: u64) -> Vec<Frame> {
    let unit = context.find_dwarf_and_unit(offset).skip_all_loads();
    let directory = unit.and_then(|unit| unit.comp_dir).map(|path| path.to_string_lossy());
    let directory = Path::new(directory.as_deref().unwrap_or_default());
    let Ok(mut found) = context.find_frames(offset).skip_all_loads() else { return vec![] };
    std::iter::from_fn(|| found.next().ok()?)
        .map(|frame| Frame {
            function: frame.function.and_then(|name| Some(demangle(&name.raw_name().ok()?))),
            location: frame.location.and_then(|at| {
                let (line, column) = (at.line.unwrap_or(0), at.column.unwrap_or(0));
                // The file's name has the directory joined to it already.
                let location = Location::new(Path::new(""), at.file?.as_ref(), line, column);
                Some(Location { directory: directory.into(), ..location })
            }),
        })
        .map(crate::doctest::relocate_frame)
        .collect()
}

pub fn demangle(symbol: &str) -> String {
    if let Ok(rust) = rustc_demangle::try_demangle(symbol) {
        return as_type_method(without_turbofish(&format!("{rust:#}")));
    }
    // The C++ demangler would also take a C function `f` for the type `float`.
    let cpp = symbol.starts_with("_Z").then(|| cpp_demangle::Symbol::new(symbol).ok()).flatten();
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    cpp.and_then(|cpp| cpp.demangle_with_options(&options).ok()).unwrap_or_else(|| symbol.into())
}

/// Drops each `::<…>`, which can fill a screen and seldom helps to find the function.
fn without_turbofish(mut name: &str) -> String {
    let mut short = String::new();
    while let Some((before, arguments)) = name.split_once("::<") {
        short += before;
        if arguments.starts_with("impl ") {
            short += "::<";
            name = arguments;
            continue;
        }
        name = split_at_closer(arguments).map_or("", |(_, rest)| rest);
    }
    short + name
}

/// Turns `<Type<…> as Trait>::method` into `Type::method`.
fn as_type_method(name: String) -> String {
    let Some((qualified, method)) = name.strip_prefix('<').and_then(split_at_closer) else {
        return name;
    };
    let is_path = |letter: char| letter.is_alphanumeric() || "_:".contains(letter);
    let (path, rest) =
        qualified.split_at(qualified.find(|letter| !is_path(letter)).unwrap_or(qualified.len()));
    let is_named =
        !path.is_empty() && (rest.is_empty() || rest.starts_with('<') || rest.starts_with(" as "));
    if is_named { format!("{path}{method}") } else { name }
}

/// What comes before and after the `>` that closes a `<` just before the text.
fn split_at_closer(text: &str) -> Option<(&str, &str)> {
    let mut depth = 1;
    let (end, _) = text.char_indices().find(|&(at, letter)| {
        match letter {
            '<' => depth += 1,
            '>' if !text[..at].ends_with('-') => depth -= 1,
            _ => {}
        }
        depth == 0
    })?;
    Some((&text[..end], &text[end + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_of_each_language() {
        assert_eq!(demangle("_RINvNtC3std3mem8align_ofjE"), "std::mem::align_of");
        assert_eq!(demangle("_ZN3app4main17h0123456789abcdefE"), "app::main");
        assert_eq!(demangle("_ZN5space3fooEibc"), "space::foo");
        assert_eq!(demangle("f"), "f");
    }

    #[test]
    fn methods_are_named_after_their_type() {
        assert_eq!(as_type_method("<a::B<c::D<u8>> as e::F<u8>>::g".into()), "a::B::g");
        assert_eq!(as_type_method("<a::B>::g::{closure#0}".into()), "a::B::g::{closure#0}");
        for unnamed in ["<[u8]>::len", "<*mut u8>::add", "<dyn a::B>::g", "<fn() as a::B>::g"] {
            assert_eq!(as_type_method(unnamed.into()), unnamed);
        }
    }

    #[test]
    fn generic_arguments_are_dropped() {
        let short = without_turbofish("<a::B<u8>>::c::<fn() -> d::E<u8>>::{closure#0}");
        assert_eq!(short, "<a::B<u8>>::c::{closure#0}");
        assert_eq!(without_turbofish("a::<impl a::B>::c::<u8>"), "a::<impl a::B>::c");
    }
}
