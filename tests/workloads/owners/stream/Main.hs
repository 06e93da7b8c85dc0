module Main (main) where

import Conduit
import Stages

main :: IO ()
main = runConduit (events 150000 .| enrich .| dropRepeats .| totals) >>= print
