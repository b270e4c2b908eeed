//! The procedural macros of the `burrow` crate. Use them through that crate.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod select;
mod test;

use proc_macro::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::Nothing;
use syn::spanned::Spanned;
use syn::{ItemFn, Path, parse_macro_input};

/// Marks the function that goroutine 1 of a `no_std` program runs. The program ends when it returns. It takes no
/// arguments, and returns `()`, `!` or a `Result`.
#[proc_macro_attribute]
pub fn main(arguments: TokenStream, item: TokenStream) -> TokenStream {
    parse_macro_input!(arguments as Nothing);
    if cfg!(feature = "std") {
        return item;
    }
    let function = parse_macro_input!(item as ItemFn);
    let name = &function.sig.ident;
    let call = quote_spanned!(function.sig.span()=> ::burrow::__private::run_main(#name));
    quote! {
        #function

        const _: () = {
            #[unsafe(no_mangle)]
            fn __burrow_main() -> i32 {
                #call
            }
        };
    }
    .into()
}

/// Marks a function that runs once, in goroutine 1, before `main`. Go: `func init()`.
///
/// Such functions run in the order of their module paths, and in one module from top to bottom.
/// With `#[burrow::init(after = other)]`, which may be repeated, `other` runs first wherever it is.
#[proc_macro_attribute]
pub fn init(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let mut after = Vec::<Path>::new();
    let parser = syn::meta::parser(|meta| {
        if !meta.path.is_ident("after") {
            return Err(meta.error("expected `after = function`"));
        }
        after.push(meta.value()?.parse()?);
        Ok(())
    });
    parse_macro_input!(arguments with parser);
    let function = parse_macro_input!(item as ItemFn);
    let name = &function.sig.ident;
    let after_names = after.iter().map(|path| path.to_token_stream().to_string().replace(' ', ""));
    quote! {
        #function

        const _: () = {
            #[used]
            #[unsafe(link_section = "burrow_init")]
            static INIT: ::burrow::__private::Init = ::burrow::__private::Init {
                name: ::core::stringify!(#name),
                module: ::core::module_path!(),
                line: ::core::line!(),
                run: #name,
                function: &#name,
                after: &[#((&#after, #after_names)),*],
            };
        };
    }
    .into()
}

/// Marks a test, which `burrow test` runs in a goroutine. No other build has the function. With `std`,
/// it is the same as `#[test]`.
///
/// It takes no arguments, and returns `()` or a `Result`. `#[should_panic]`,
/// `#[should_panic(expected = "text")]` and `#[ignore]` work as they do with `#[test]`.
#[proc_macro_attribute]
pub fn test(arguments: TokenStream, item: TokenStream) -> TokenStream {
    parse_macro_input!(arguments as Nothing);
    let function = parse_macro_input!(item as ItemFn);
    if cfg!(feature = "std") {
        return quote!(#[::core::prelude::v1::test] #function).into();
    }
    test::expand(function).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Waits until one of several channel operations is ready, and does that one.
///
/// ```
/// use burrow::{chan, println, select, time::Duration};
///
/// let (_client, requests) = chan::bounded::<u32>(0);
/// let (replies, inbox) = chan::bounded(1);
/// select! {
///     recv(requests) -> request => println!("{request:?}"),
///     send(replies, 42) -> result => result?,
///     default(Duration::from_secs(1)) => println!("nothing for a second"),
/// }
/// assert_eq!(inbox.try_recv(), Ok(42));
/// ```
///
/// If several are ready, each is as likely as another. One on a closed channel is ready, with an
/// error. `default => ..` runs if none is ready now, and `default(timeout) => ..` if none becomes
/// ready in time. As in Go, every channel and value is evaluated first, once and in order, and
/// the values that are not sent are dropped. It allocates nothing.
#[proc_macro]
pub fn select(input: TokenStream) -> TokenStream {
    parse_macro_input!(input as select::Select).expand().into()
}
