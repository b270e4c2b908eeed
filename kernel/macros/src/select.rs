//! Parsing and expanding `select!`.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Error, Expr, Ident, Pat, Token, parenthesized, token};

pub struct Select {
    cases: Vec<Case>,
    /// The timeout, if there is one, and the body.
    default: Option<(Option<Expr>, Expr)>,
}

struct Case {
    channel: Expr,
    /// `None` for a receive.
    value: Option<Expr>,
    pattern: Pat,
    body: Expr,
}

impl Parse for Select {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let mut select = Self { cases: Vec::new(), default: None };
        while !input.is_empty() {
            let kind: Ident = input.parse()?;
            let arguments = arguments(input)?;
            match (kind.to_string().as_str(), arguments.as_slice()) {
                ("recv", [channel]) => select.cases.push(Case::parse(input, channel, None)?),
                ("send", [channel, value]) => {
                    select.cases.push(Case::parse(input, channel, Some(value))?)
                }
                ("default", _) if select.default.is_some() => {
                    return Err(Error::new(kind.span(), "there can be only one `default`"));
                }
                ("default", [] | [_]) => {
                    select.default = Some((arguments.first().cloned(), body(input)?))
                }
                _ => {
                    let expected = "expected `recv(receiver)`, `send(sender, value)`, `default` or `default(timeout)`";
                    return Err(Error::new(kind.span(), expected));
                }
            }
        }
        Ok(select)
    }
}

impl Case {
    fn parse(input: ParseStream, channel: &Expr, value: Option<&Expr>) -> syn::Result<Self> {
        input.parse::<Token![->]>()?;
        Ok(Self {
            channel: channel.clone(),
            value: value.cloned(),
            pattern: Pat::parse_multi_with_leading_vert(input)?,
            body: body(input)?,
        })
    }
}

fn arguments(input: ParseStream) -> syn::Result<Vec<Expr>> {
    if !input.peek(token::Paren) {
        return Ok(Vec::new());
    }
    let content;
    parenthesized!(content in input);
    Ok(Punctuated::<Expr, Token![,]>::parse_terminated(&content)?.into_iter().collect())
}

fn body(input: ParseStream) -> syn::Result<Expr> {
    input.parse::<Token![=>]>()?;
    let body = Expr::parse_with_earlier_boundary_rule(input)?;
    input.parse::<Option<Token![,]>>()?;
    Ok(body)
}

impl Select {
    /// The result is carried out in an enum, so that every borrow of a channel has ended before
    /// a body runs. A body may then replace its own channel with `never()`.
    pub fn expand(&self) -> TokenStream {
        let private = quote!(::burrow::__private);
        if self.cases.is_empty() && self.default.is_none() {
            return quote!(loop { #private::select(&mut [], #private::WaitLimit::Endless); });
        }
        let hidden =
            |name: &str, number: usize| format_ident!("{name}{number}", span = Span::mixed_site());
        let numbers: Vec<_> = (0..self.cases.len()).collect();
        let named = |name| numbers.iter().map(|&number| hidden(name, number)).collect::<Vec<_>>();
        let (variants, operations) = (named("__Case"), named("operation"));
        // Without the tuple, the compiler would expect `if on { &a } else { &b }` to yield a
        // channel, and not go on to coerce a reference to one.
        let (starts, finishes): (Vec<_>, Vec<_>) = (self.cases.iter())
            .map(|Case { channel, value, .. }| match value {
                Some(value) => (quote!(send((&(#channel),).0, #value)), quote!(sent)),
                None => (quote!(recv((&(#channel),).0)), quote!(received)),
            })
            .unzip();
        let inferred = numbers.iter().map(|_| quote!(_));
        let patterns = self.cases.iter().map(|case| &case.pattern);
        let bodies = self.cases.iter().map(|case| &case.body);
        let time_limit = match &self.default {
            None => quote!(Endless),
            Some((None, _)) => quote!(None),
            Some((Some(timeout), _)) => quote!(lasting(#timeout)),
        };
        let (default_variant, otherwise, default_arm) = match &self.default {
            Some((_, body)) => (
                quote!(Default),
                quote!(__Selected::Default),
                quote!(__Selected::Default => #body,),
            ),
            None => (quote!(), quote!(::core::unreachable!()), quote!()),
        };
        let (selected, wait) = (hidden("selected", 0), hidden("time_limit", 0));
        quote! {{
            enum __Selected<#(#variants),*> { #(#variants(#variants),)* #default_variant }
            let #selected: __Selected<#(#inferred),*> = match (#(#private::Operation::#starts,)* #private::WaitLimit::#time_limit,) {
                (#(mut #operations,)* #wait,) => {
                    match #private::select(&mut [#(#private::Case::new(#numbers, &mut #operations)),*], #wait) {
                        #(::core::option::Option::Some(#numbers) => __Selected::#variants(#operations.#finishes()),)*
                        _ => #otherwise,
                    }
                }
            };
            match #selected {
                #(__Selected::#variants(#patterns) => #bodies,)*
                #default_arm
            }
        }}
    }
}
