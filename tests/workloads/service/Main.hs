-- A web service with two leaks. It prints its port.
module Main (main) where

import Network.Wai.Handler.Warp
import Shop.Api
import System.IO

main :: IO ()
main = do
  env <- newEnv
  (port, socket) <- openFreePort
  print port >> hFlush stdout
  runSettingsSocket defaultSettings socket (app env)
