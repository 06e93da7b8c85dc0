# The workloads are written to compile to particular code, so hints that change their shape do not apply.
- ignore: {name: [Eta reduce, Use newtype instead of data, Redundant bang pattern, Use camelCase, Use foldr]}
