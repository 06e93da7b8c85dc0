-- | Arithmetic that is overloaded in another module.
module Main (main) where

import Integrate

main :: IO ()
main = print (simulate 15000000 (1e-4 :: Double) (State 1 0 0 1))
