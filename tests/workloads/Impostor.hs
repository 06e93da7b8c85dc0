-- | Has impostor.c spin with registers that claim forged Haskell stacks.
module Main (main) where

foreign import ccall unsafe "impersonate" impersonate :: IO ()

main :: IO ()
main = impersonate >> putStrLn "done"
