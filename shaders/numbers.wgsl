// The types and constants that a kernel's profile may use. The host puts a precision first.

// One number from each of four consecutive items, such as samples.
alias Quad = vec4<real>;
// Kernel values: column j holds four queries against support point j.
alias Tile = mat4x4<real>;

const PI = 3.141592653589793;
const LN_2 = 0.6931471805599453;
