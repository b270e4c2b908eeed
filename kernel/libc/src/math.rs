//! The functions of floats that the compiler does not provide, from `libm`.

use libc::c_int;

macro_rules! from_libm {
    ($($name:ident $for_f32:ident)*; $arguments:tt) => {$(from_libm!($name, f64, $arguments); from_libm!($for_f32, f32, $arguments);)*};
    ($name:ident, $float:ty, ($($argument:ident),*)) => {
        export! { fn $name($($argument: $float),*) -> $float { libm::$name($($argument),*) } }
    };
}

from_libm! {
    acos acosf acosh acoshf asin asinf asinh asinhf atan atanf atanh atanhf
    cos cosf cosh coshf erf erff erfc erfcf exp expf exp10 exp10f
    exp2 exp2f expm1 expm1f log logf log10 log10f log1p log1pf log2 log2f
    sin sinf sinh sinhf tan tanf tanh tanhf tgamma tgammaf; (x)
}
from_libm! { atan2 atan2f hypot hypotf pow powf; (x, y) }

export! {
    fn sincos(x: f64, sine: &mut f64, cosine: &mut f64) {
        (*sine, *cosine) = libm::sincos(x);
    }

    fn sincosf(x: f32, sine: &mut f32, cosine: &mut f32) {
        (*sine, *cosine) = libm::sincosf(x);
    }

    fn ldexp(x: f64, exponent: c_int) -> f64 {
        libm::ldexp(x, exponent)
    }

    fn ldexpf(x: f32, exponent: c_int) -> f32 {
        libm::ldexpf(x, exponent)
    }
}
