//! Reads a crate's modules, and the paths that each of them names outside tests.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Attribute, Expr, ExprLit, Item, ItemMod, Lit, Meta, Token, UseTree};

/// The segments of a path. That of a module starts below the crate's root.
pub type Segments = Vec<String>;
pub type Modules = BTreeMap<Segments, Module>;

#[derive(Default)]
pub struct Module {
    /// As they are written.
    pub paths: Vec<Segments>,
    /// What each name that a `use` brings in stands for.
    pub imports: BTreeMap<String, Segments>,
}

pub fn read(root_file: &Path) -> Modules {
    let mut modules = Modules::new();
    read_file(&mut modules, Vec::new(), root_file, root_file.parent().unwrap());
    modules
}

fn read_file(modules: &mut Modules, name: Segments, file: &Path, children_in: &Path) {
    let parse = || anyhow::Ok(syn::parse_file(&fs::read_to_string(file)?)?);
    let parsed = parse().unwrap_or_else(|error| panic!("cannot read {}: {error}", file.display()));
    if !is_for_tests(&parsed.attrs) {
        read_items(modules, name, &parsed.items, file.parent().unwrap(), children_in);
    }
}

/// A `#[path]` is relative to `folder`.
fn read_items(
    modules: &mut Modules,
    name: Segments,
    items: &[Item],
    folder: &Path,
    children_in: &Path,
) {
    for item in items {
        let Item::Mod(child) = item else {
            modules.entry(name.clone()).or_default().visit_item(item);
            continue;
        };
        if is_for_tests(&child.attrs) {
            continue;
        }
        let own_folder = children_in.join(child.ident.to_string());
        let child_name = [name.clone(), vec![child.ident.to_string()]].concat();
        if let Some((_, items)) = &child.content {
            read_items(modules, child_name, items, &own_folder, &own_folder);
        } else if let Some(file) = explicit_path(child).map(|path| folder.join(path)) {
            read_file(modules, child_name, &file, file.parent().unwrap());
        } else {
            let flat = Some(own_folder.with_extension("rs")).filter(|file| file.exists());
            let file = flat.unwrap_or_else(|| own_folder.join("mod.rs"));
            read_file(modules, child_name, &file, &own_folder);
        }
    }
    modules.entry(name).or_default();
}

fn explicit_path(module: &ItemMod) -> Option<String> {
    let attribute = module.attrs.iter().find(|attribute| attribute.path().is_ident("path"))?;
    match &attribute.meta.require_name_value().ok()?.value {
        Expr::Lit(ExprLit { lit: Lit::Str(path), .. }) => Some(path.value()),
        _ => None,
    }
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    fn needs_test(condition: &Meta) -> bool {
        match condition {
            Meta::List(list) if list.path.is_ident("cfg") || list.path.is_ident("all") => list
                .parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)
                .is_ok_and(|parts| parts.iter().any(needs_test)),
            other => other.path().is_ident("test"),
        }
    }
    attributes.iter().any(|attribute| needs_test(&attribute.meta))
}

impl Module {
    fn add_use(&mut self, prefix: &[String], tree: &UseTree) {
        let extended = |last: &syn::Ident| {
            let last = (last != "self" || prefix.is_empty()).then(|| last.to_string());
            prefix.iter().cloned().chain(last).collect::<Segments>()
        };
        let (path, new_name) = match tree {
            UseTree::Path(path) => return self.add_use(&extended(&path.ident), &path.tree),
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_use(prefix, tree));
            }
            UseTree::Glob(_) => return self.paths.push(prefix.to_vec()),
            UseTree::Name(name) => (extended(&name.ident), None),
            UseTree::Rename(rename) => (extended(&rename.ident), Some(rename.rename.to_string())),
        };
        self.imports.extend(new_name.or(path.last().cloned()).map(|name| (name, path.clone())));
        self.paths.push(path);
    }

    /// A macro's input has no known grammar, so any names joined by `::` are taken for a path.
    fn add_paths_among(&mut self, tokens: TokenStream) {
        let (mut path, mut colons) = (Segments::new(), 0);
        for token in tokens {
            match token {
                TokenTree::Punct(mark) if mark.as_char() == ':' => {
                    colons += 1;
                    continue;
                }
                TokenTree::Ident(name) if colons == 2 => path.push(name.to_string()),
                other => {
                    self.add_if_qualified(std::mem::take(&mut path));
                    match other {
                        TokenTree::Ident(name) => path.push(name.to_string()),
                        TokenTree::Group(group) => self.add_paths_among(group.stream()),
                        _ => {}
                    }
                }
            }
            colons = 0;
        }
        self.add_if_qualified(path);
    }

    /// A lone name is local, or has been counted at its `use`.
    fn add_if_qualified(&mut self, path: Segments) {
        self.paths.extend((path.len() > 1).then_some(path));
    }
}

/// Visits each of these kinds of syntax unless it is compiled only for tests.
macro_rules! outside_tests {
    ($($method:ident: $kind:ident,)*) => {$(
        fn $method(&mut self, node: &syn::$kind) {
            if !is_for_tests(&node.attrs) {
                visit::$method(self, node);
            }
        }
    )*};
}

impl Visit<'_> for Module {
    outside_tests! {
        visit_arm: Arm,
        visit_expr_block: ExprBlock,
        visit_expr_call: ExprCall,
        visit_expr_if: ExprIf,
        visit_expr_method_call: ExprMethodCall,
        visit_field: Field,
        visit_field_value: FieldValue,
        visit_impl_item_const: ImplItemConst,
        visit_impl_item_fn: ImplItemFn,
        visit_item_const: ItemConst,
        visit_item_enum: ItemEnum,
        visit_item_fn: ItemFn,
        visit_item_impl: ItemImpl,
        visit_item_macro: ItemMacro,
        visit_item_static: ItemStatic,
        visit_item_struct: ItemStruct,
        visit_item_trait: ItemTrait,
        visit_item_type: ItemType,
        visit_local: Local,
        visit_stmt_macro: StmtMacro,
        visit_variant: Variant,
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        if !is_for_tests(&item.attrs) {
            self.add_use(&[], &item.tree);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.add_if_qualified(path.segments.iter().map(|it| it.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.add_paths_among(call.tokens.clone());
    }

    /// `pub(in path)` uses nothing of that module.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}
