{-# LANGUAGE GHCForeignImportPrim, MagicHash, UnboxedTuples, UnliftedFFITypes #-}
-- | Waits for standard input under an annotation frame like GHC 9.14's, once it has printed @ready@.
module Main (main) where

import Control.Exception
import Foreign
import Foreign.C
import GHC.Exts
import GHC.IO (IO (..))
import System.IO

foreign import prim "annotatezh" annotate# :: Any -> Any -> State# RealWorld -> (# State# RealWorld, Any #)
foreign import ccall safe "read" cRead :: CInt -> Ptr Word8 -> CSize -> IO CLong
foreign import ccall unsafe "_exit" cExit :: CInt -> IO ()

-- | The first fields stand for a source location and a class dictionary.
data StringAnnotation = StringAnnotation () String
data SomeStackAnnotation = SomeStackAnnotation () StringAnnotation

main :: IO ()
main = do
  let text = "order " ++ show (42 :: Int)
      wait = putStrLn "ready" >> hFlush stdout >> alloca (\byte -> cRead 0 byte 1) >> cExit 0
  _ <- evaluate (sum (map fromEnum text))
  annotation <- evaluate (StringAnnotation () text) >>= evaluate . SomeStackAnnotation ()
  IO (\s -> case annotate# (unsafeCoerce# wait) (unsafeCoerce# annotation) s of (# t, _ #) -> (# t, () #))
