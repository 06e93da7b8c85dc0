module Main (main) where

import Friends

main :: IO ()
main = print (popularity (suggestions (network 2003)))
