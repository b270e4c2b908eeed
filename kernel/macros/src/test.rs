//! `#[burrow::test]`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Attribute, Error, ItemFn, LitStr, Meta, Result, ReturnType};

pub fn expand(mut function: ItemFn) -> Result<TokenStream> {
    let should_panic = take(&mut function.attrs, "should_panic", Some("expected"))?;
    let ignored = take(&mut function.attrs, "ignore", None)?;
    let signature = &function.sig;
    if !signature.inputs.is_empty() || signature.asyncness.is_some() {
        return Err(Error::new_spanned(signature, "a test takes no arguments, and is not async"));
    }
    if should_panic.is_some() && !matches!(signature.output, ReturnType::Default) {
        return Err(Error::new_spanned(&signature.output, "a test that should panic returns `()`"));
    }

    let name = &signature.ident;
    let pointer = quote_spanned!(signature.span()=> &(#name as fn() -> _));
    // `burrow_abi::harness::listed` reads this.
    let listing = format!(
        "::{name} {}{}\0",
        if should_panic.is_some() { 'p' } else { '-' },
        ignored.map_or("-".into(), |reason| format!("i{}", reason.replace(char::is_control, " "))),
    );
    let should_panic = match should_panic {
        Some(expected) => quote!(::core::option::Option::Some(#expected)),
        None => quote!(::core::option::Option::None),
    };
    Ok(quote! {
        #[cfg(test)]
        #function

        #[cfg(test)]
        const _: () = {
            #[used]
            #[unsafe(link_section = "burrow_tests")]
            static __BURROW_TEST: ::burrow::__private::Test = ::burrow::__private::Test {
                path: ::core::concat!(::core::module_path!(), "::", ::core::stringify!(#name)),
                function: #pointer,
                should_panic: #should_panic,
            };

            const __BURROW_LISTING: &str = ::core::concat!(::core::module_path!(), #listing);
            #[used]
            #[unsafe(link_section = "burrow_test_list")]
            static __BURROW_LISTED: [u8; __BURROW_LISTING.len()] =
                *__BURROW_LISTING.as_bytes().first_chunk().unwrap();
        };
    })
}

/// Removes `#[name]`, `#[name = "text"]` or `#[name(key = "text")]`, and returns its text.
fn take(attributes: &mut Vec<Attribute>, name: &str, key: Option<&str>) -> Result<Option<String>> {
    let mut text = None;
    for attribute in attributes.extract_if(.., |attribute| attribute.path().is_ident(name)) {
        let pair = match (&attribute.meta, key) {
            (Meta::Path(_), _) => {
                text.get_or_insert_default();
                continue;
            }
            (Meta::List(list), Some(key)) => list
                .parse_args()
                .ok()
                .filter(|pair: &syn::MetaNameValue| pair.path.is_ident(key))
                .ok_or_else(|| Error::new_spanned(list, format!("expected `{key} = \"text\"`")))?,
            (meta, _) => meta.require_name_value()?.clone(),
        };
        let value = pair.value;
        text = Some(syn::parse2::<LitStr>(quote!(#value))?.value());
    }
    Ok(text)
}
